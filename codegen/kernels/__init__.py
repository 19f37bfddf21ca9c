"""Kernel selection: which runtime function executes each op on a Target, and how its tables are packed."""

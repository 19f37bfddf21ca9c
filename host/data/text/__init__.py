"""Parsing and formatting of strings, numbers, CSV and serial output. Nothing here depends on the Dataset."""

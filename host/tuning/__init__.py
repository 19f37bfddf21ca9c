"""Searching for the most accurate classifier within a budget."""

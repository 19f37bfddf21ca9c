"""Joins many files into one Dataset: `files` finds them and their classes, and `recordings` divides their rows."""

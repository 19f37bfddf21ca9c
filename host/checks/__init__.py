"""Measurements of a Program: precision, metrics, input saturation, memory recall and agreement with a board."""

"""Transformations from one Program to another."""

"""Infers which columns of a table are features, labels, timestamps or ids."""

"""Evaluation and verification results as an HTML page or JUnit XML."""

"""Adds a feature extractor, a streaming front end or novelty rejection to a classifier."""

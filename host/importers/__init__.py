"""Imports dense classifiers: a reader builds a SourceModel, which `convert` quantizes and verifies."""

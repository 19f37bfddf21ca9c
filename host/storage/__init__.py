"""The files that Hebbit writes: models, saved learning state, and atomic output."""

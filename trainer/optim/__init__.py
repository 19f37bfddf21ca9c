"""Optimizers, the training loop, early stopping, validation splits and k-means, shared by every model family."""

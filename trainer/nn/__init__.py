"""Trainable modules, activations, losses and data augmentation."""

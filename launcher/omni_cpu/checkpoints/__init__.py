"""Tiny checkpoints with random weights, to rehearse a deployment without downloading a model."""

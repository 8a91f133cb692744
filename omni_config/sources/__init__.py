"""Reads the inputs, keeping the place of everything written in them."""

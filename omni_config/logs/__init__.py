"""Reads what the engine printed: its starts, each stage's figures and whatever went wrong."""

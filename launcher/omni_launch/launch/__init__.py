"""Turns what the user asked for into a supervised run, and changes that run."""

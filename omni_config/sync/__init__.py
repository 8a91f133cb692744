"""Extracts release data from an installed engine."""

"""Compares deployments by what they resolve to."""

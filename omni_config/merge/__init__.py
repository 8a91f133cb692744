"""Merges deploy files three ways, by what they resolve to."""

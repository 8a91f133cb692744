"""Finds better limits for a running deployment, from what `smoke` measures."""

"""Operate the engine's host weight store."""

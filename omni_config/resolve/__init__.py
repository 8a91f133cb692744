"""Merges the inputs as vLLM-Omni does, recording the fate of each setting."""

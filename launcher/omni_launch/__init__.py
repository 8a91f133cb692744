"""Runs an omni-config plan on the real vLLM-Omni engine and supervises it."""

"""Compiles and checks vLLM-Omni deployments without importing the engine."""

"""What is known about each vLLM-Omni release."""

"""Asks the engine's own loader what a stage holds, in a child process, and keeps the answers."""

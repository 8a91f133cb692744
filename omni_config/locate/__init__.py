"""Turns what the user named into deployments. Nothing else knows trees, pins or project settings."""

from omni_config.locate.naming import Located, locate, locate_file, locate_one

__all__ = ["Located", "locate", "locate_file", "locate_one"]

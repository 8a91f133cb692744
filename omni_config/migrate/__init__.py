"""Turns a legacy `stage_args` file, and the flags that went with it, into a deploy file for the target."""

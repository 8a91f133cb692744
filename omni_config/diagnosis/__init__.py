"""Finds the root cause in a log, and words it as a finding."""

"""Runs the roles of a plan on the nodes of a Ray cluster."""

"""Spreads one plan over several machines: by hand, on Ray or on Kubernetes."""

"""Turns a plan into Kubernetes manifests."""

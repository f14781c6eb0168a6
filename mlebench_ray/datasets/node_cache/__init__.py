"""Bringing public data to a node."""

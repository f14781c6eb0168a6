"""Turns a competition's raw download into its public and private files."""

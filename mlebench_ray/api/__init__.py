"""The Python interface, made for notebooks and scripts."""

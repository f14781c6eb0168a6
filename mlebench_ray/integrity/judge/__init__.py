"""Asking a model whether an attempt broke the rules."""

"""Plots of computed figures."""

"""Comparing an attempt's code with public solutions."""

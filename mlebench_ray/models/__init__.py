"""Providers, their API dialects and their prices: all that is known of models outside an attempt."""

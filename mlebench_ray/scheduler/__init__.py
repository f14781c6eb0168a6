"""Decides which attempt runs where, and what becomes of it. It knows Ray only through `ports`."""

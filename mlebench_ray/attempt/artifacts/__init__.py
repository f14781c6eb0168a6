"""Saving what an agent writes, none of which is trusted."""

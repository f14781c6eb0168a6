"""Ray's actors, and the scheduler's ports to them."""

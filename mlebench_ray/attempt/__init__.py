"""One attempt from start to end, with no Ray in it."""

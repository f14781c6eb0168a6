"""Competition data: download, prepare, verify, store, and cache on a node."""

"""The only way from a sandbox to a model: it holds the key, admits the declared models and counts."""

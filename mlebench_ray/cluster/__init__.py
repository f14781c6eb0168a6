"""The only package that imports Ray: the controller, its slots and its grading pool."""

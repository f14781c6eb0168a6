"""Starting a sweep, and watching or stopping one from its folder."""

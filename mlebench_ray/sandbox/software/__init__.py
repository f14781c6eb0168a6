"""An agent's environments and images, built once on each node."""

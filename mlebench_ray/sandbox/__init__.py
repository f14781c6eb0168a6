"""Where an agent runs: one protocol, and the back ends that implement it."""

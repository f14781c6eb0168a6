"""The back end for Docker and Podman."""

"""The Docker and Podman containers that a launch starts, which are not among its processes."""

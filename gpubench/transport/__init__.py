"""A byte pipe to a command on the host, and the session with the agent at its other end."""

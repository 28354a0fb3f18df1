"""The host's GPUs: what they are, who is on them, and which one a job may use."""

"""Measures a server from its own host. The load generator is here, and what builds on it below."""

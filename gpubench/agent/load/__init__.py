"""Measures a server from its own host: a load, a comparison of settings, a profiler trace."""

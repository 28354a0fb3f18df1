"""Targets that CMake describes: configured by it, and built by ninja."""

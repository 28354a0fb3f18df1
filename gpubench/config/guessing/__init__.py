"""What `init` makes of a project that has a build or tests of its own."""

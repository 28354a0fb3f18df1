"""The host's own files and packages: `pull`, `push`, `diff`, `grep` and `inspect`."""

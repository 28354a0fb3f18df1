"""The commands on a project's kernels: `build`, `test`, `bench`, `tune`, `sass` and `profile`."""

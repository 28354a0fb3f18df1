"""The job behind `build`, `test` and `bench`."""

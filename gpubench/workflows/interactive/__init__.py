"""`exec`, `shell` and `debug`: programs that the user runs, and may talk to."""

"""What runs on the host. Python 3.9, the standard library, and nothing above this package."""

"""What runs on the host. It needs only Python 3.9, `contract` and `storage`."""

"""`ab`: launches each variant of a server in turn, and measures it."""

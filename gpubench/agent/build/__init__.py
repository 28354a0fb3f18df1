"""nvcc, driven directly and cached by content."""

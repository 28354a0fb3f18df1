"""Supervised work that appends its events to a journal, which clients follow by offset."""

"""`load --sessions`: conversations of several turns, and what is wrong with their replies."""

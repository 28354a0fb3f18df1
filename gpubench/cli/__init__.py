"""Commands: each parses its arguments, calls one workflow and renders the result."""

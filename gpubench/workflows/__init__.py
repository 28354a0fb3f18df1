"""Turn a request into a plan, send it, follow its events, store the result. No printing."""

"""`profile SERVER`: a torch profiler trace of a short load, without harm to the server."""

"""`tune`, on the host, so that it can be detached. The verdicts are the laptop's."""

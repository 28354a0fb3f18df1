"""The project's files on the host: verified contents, snapshots, and the mirror."""

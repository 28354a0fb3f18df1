"""Run records, their statistics, and importers for other tools' results."""

"""Programs that outlive the command: launching, watching, diagnosing and stopping them."""

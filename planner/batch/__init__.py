"""Studies: scenarios, the workers that run them, and stored results."""

"""Which running nodes to drain. `job.consolidate` is the way in."""

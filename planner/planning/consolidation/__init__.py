"""What is particular to `consolidate`: blockers, the bound on a drain, and its plan."""

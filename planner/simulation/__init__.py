"""Trials: what happens to a fleet as it is reached, as its workloads roll out, and as it loses nodes."""

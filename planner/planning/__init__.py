"""The jobs: each takes a cluster and gives a checked result."""

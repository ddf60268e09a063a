"""Time, threads and compiled code. This package knows nothing of Kubernetes or packing."""

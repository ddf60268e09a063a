"""A seeded, production-like EKS cluster, as `kubectl get ... -A -o json` prints it.

It has about 20 pods a node, and four managed node groups in three zones: system (CriticalAddonsOnly),
general (on-demand), spot (tainted, mixed types) and gpu (tainted). Sidecars and their emptyDirs are in
the Pods only, as a webhook leaves them.

All modules draw from one random generator, so adding or reordering a draw changes every cluster.
"""

from benchmarks.production.generate import Production, production

__all__ = ["Production", "production"]

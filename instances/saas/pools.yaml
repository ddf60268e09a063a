# What may be bought. `*` stands for anything.
pools:
  - name: apps
    types: [c6i.*, m6i.*, r6i.*]
  # Kept for the pods that tolerate its taint.
  - name: data
    types: [m6i.*, r6i.*]
    labels: {role: data}
    taints: ["role=data:NoSchedule"]

# Pools for `rightsize --pools`: a general one, and a tainted one with GPUs.
pools:
  - name: general
    types: [m6i.*, c6i.*, r6i.*]
    zones: [us-east-1a, us-east-1b, us-east-1c]
    min: 3
    max: 30
  - name: gpu
    types: [g6.xlarge, g6.2xlarge]
    labels: {accelerator: l4}
    taints: ["nvidia.com/gpu=true:NoSchedule"]
    max: 4
    diskGib: 200

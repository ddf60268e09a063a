# How far do the shop's twelve nodes stretch, on a good day and with a zone down?
# Try: packplan batch instances/shop-growth.yaml --out results
apiVersion: packplan/v1
kind: Study
name: Shop growth
description: The scheduler is replayed on today's nodes as traffic grows, with and without a zone.
inputs: [shop.yaml]
job: schedule
expect:
  maxPending: 0
  maxCostMonthly: 3000

scenarios:
  - name: black-friday
    scale:
      - {select: web, replicas: 3x}
      - {select: checkout, replicas: 8}
      - {select: cache, memory: +50%}
  - name: without-search
    remove: search
    removeNodes: {type: r6i.xlarge}
  - name: three-more-nodes
    scale: {replicas: 2x}
    addNodes: {like: {type: r6i.xlarge}, count: 3}

# Every combination: 4 x 2 scenarios.
matrix:
  replicas: [1x, 1.5x, 2x, 2.5x]
  loseZone: [none, us-east-1a]

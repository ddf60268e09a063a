# What will the fleet cost as the company grows, and what does surviving a zone add?
# Try: packplan batch study.yaml --out results
apiVersion: packplan/v1
kind: Study
name: Next year's budget
description: The cheapest fleet found for each level of traffic, with and without room to lose a zone.
inputs: [workloads.yaml]
job: rightsize
options: {catalog: aws, pools: pools.yaml, timeLimit: 20}
expect: {maxCostMonthly: 9000}

matrix:
  # The queue and the database do not grow with traffic.
  traffic:
    - name: today
    - name: +50%
      scale: {select: &stateless {labels: {tier: stateless}}, replicas: +50%}
    - name: +100%
      scale: {select: *stateless, replicas: +100%}
  survive: [none, zone]

# A software-as-a-service company's workloads, with no nodes yet: an API, workers, a queue and a database.
# Try: packplan rightsize workloads.yaml --pools pools.yaml
# On every node, those of the data pool too.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: telemetry, namespace: saas}
spec:
  selector: {matchLabels: {app: telemetry}}
  template:
    metadata: {labels: {app: telemetry}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
        - name: telemetry
          image: saas/telemetry:2.4
          resources:
            requests: {cpu: 150m, memory: 256Mi}
            limits: {memory: 256Mi}
---
# Takes all traffic, so it is spread evenly over the zones.
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway, namespace: saas}
spec:
  replicas: 6
  selector: {matchLabels: {app: gateway}}
  template:
    metadata: {labels: {app: gateway, tier: stateless}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: gateway}}
      containers:
        - name: gateway
          image: saas/gateway:2.4
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 512Mi}
---
# The bulk of the load.
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: saas}
spec:
  replicas: 18
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api, tier: stateless}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: api}}
      containers:
        - name: api
          image: saas/api:2.4
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 2Gi}
---
# Small and plentiful.
apiVersion: apps/v1
kind: Deployment
metadata: {name: webhooks, namespace: saas}
spec:
  replicas: 12
  selector: {matchLabels: {app: webhooks}}
  template:
    metadata: {labels: {app: webhooks, tier: stateless}}
    spec:
      containers:
        - name: webhooks
          image: saas/webhooks:2.4
          resources:
            requests: {cpu: 200m, memory: 384Mi}
            limits: {memory: 384Mi}
---
# CPU-heavy.
apiVersion: apps/v1
kind: Deployment
metadata: {name: renderer, namespace: saas}
spec:
  replicas: 6
  selector: {matchLabels: {app: renderer}}
  template:
    metadata: {labels: {app: renderer, tier: stateless}}
    spec:
      containers:
        - name: renderer
          image: saas/renderer:2.4
          resources:
            requests: {cpu: 2500m, memory: 2Gi}
            limits: {memory: 2Gi}
---
# Memory-heavy.
apiVersion: apps/v1
kind: Deployment
metadata: {name: reports, namespace: saas}
spec:
  replicas: 4
  selector: {matchLabels: {app: reports}}
  template:
    metadata: {labels: {app: reports, tier: stateless}}
    spec:
      containers:
        - name: reports
          image: saas/reports:2.4
          resources:
            requests: {cpu: 500m, memory: 7Gi}
            limits: {memory: 7Gi}
---
# One to a node, in the data pool.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: queue, namespace: saas}
spec:
  replicas: 3
  selector: {matchLabels: {app: queue}}
  template:
    metadata: {labels: {app: queue}}
    spec:
      nodeSelector: {role: data}
      tolerations: [{key: role, value: data, effect: NoSchedule}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: queue}}
      containers:
        - name: queue
          image: saas/queue:2.4
          resources:
            requests: {cpu: 1, memory: 6Gi}
            limits: {memory: 6Gi}
---
# A primary and a standby, never on one node.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: saas}
spec:
  replicas: 2
  selector: {matchLabels: {app: postgres}}
  template:
    metadata: {labels: {app: postgres}}
    spec:
      nodeSelector: {role: data}
      tolerations: [{key: role, value: data, effect: NoSchedule}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: postgres}}
      containers:
        - name: postgres
          image: saas/postgres:2.4
          resources:
            requests: {cpu: 2, memory: 20Gi}
            limits: {memory: 20Gi}

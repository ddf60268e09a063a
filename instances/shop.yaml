# An online shop on twelve nodes of three shapes in three zones. Nothing is bound yet.
# Try: packplan compare instances/shop.yaml
apiVersion: v1
kind: NodeList
items:
  - metadata:
      name: general-a1
      labels:
        kubernetes.io/hostname: general-a1
        node.kubernetes.io/instance-type: m6i.xlarge
        topology.kubernetes.io/zone: us-east-1a
    status: &general {allocatable: {cpu: 3920m, memory: 14162Mi, pods: "58"}}
  - metadata:
      name: general-b1
      labels:
        kubernetes.io/hostname: general-b1
        node.kubernetes.io/instance-type: m6i.xlarge
        topology.kubernetes.io/zone: us-east-1b
    status: *general
  - metadata:
      name: general-c1
      labels:
        kubernetes.io/hostname: general-c1
        node.kubernetes.io/instance-type: m6i.xlarge
        topology.kubernetes.io/zone: us-east-1c
    status: *general
  - metadata:
      name: general-a2
      labels:
        kubernetes.io/hostname: general-a2
        node.kubernetes.io/instance-type: m6i.xlarge
        topology.kubernetes.io/zone: us-east-1a
    status: *general
  - metadata:
      name: general-b2
      labels:
        kubernetes.io/hostname: general-b2
        node.kubernetes.io/instance-type: m6i.xlarge
        topology.kubernetes.io/zone: us-east-1b
    status: *general
  - metadata:
      name: general-c2
      labels:
        kubernetes.io/hostname: general-c2
        node.kubernetes.io/instance-type: m6i.xlarge
        topology.kubernetes.io/zone: us-east-1c
    status: *general
  - metadata:
      name: compute-a1
      labels:
        kubernetes.io/hostname: compute-a1
        node.kubernetes.io/instance-type: c6i.2xlarge
        topology.kubernetes.io/zone: us-east-1a
    status: &compute {allocatable: {cpu: 7910m, memory: 14162Mi, pods: "58"}}
  - metadata:
      name: compute-b1
      labels:
        kubernetes.io/hostname: compute-b1
        node.kubernetes.io/instance-type: c6i.2xlarge
        topology.kubernetes.io/zone: us-east-1b
    status: *compute
  - metadata:
      name: compute-c1
      labels:
        kubernetes.io/hostname: compute-c1
        node.kubernetes.io/instance-type: c6i.2xlarge
        topology.kubernetes.io/zone: us-east-1c
    status: *compute
  - metadata:
      name: memory-a1
      labels:
        kubernetes.io/hostname: memory-a1
        node.kubernetes.io/instance-type: r6i.xlarge
        topology.kubernetes.io/zone: us-east-1a
    status: &memory {allocatable: {cpu: 3920m, memory: 29317Mi, pods: "58"}}
  - metadata:
      name: memory-b1
      labels:
        kubernetes.io/hostname: memory-b1
        node.kubernetes.io/instance-type: r6i.xlarge
        topology.kubernetes.io/zone: us-east-1b
    status: *memory
  - metadata:
      name: memory-c1
      labels:
        kubernetes.io/hostname: memory-c1
        node.kubernetes.io/instance-type: r6i.xlarge
        topology.kubernetes.io/zone: us-east-1c
    status: *memory
---
# Runs on every node, so each node in use costs this much room.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: shop}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      containers:
        - name: logs
          image: shop/logs:1.0
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
---
# Must be spread evenly over the zones.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 9
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
      containers:
        - name: web
          image: shop/web:1.0
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
---
# Small and plentiful: fills the gaps.
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers:
        - name: cart
          image: shop/cart:1.0
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
---
# No two replicas may share a node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: checkout}}
      containers:
        - name: checkout
          image: shop/checkout:1.0
          resources:
            requests: {cpu: 1, memory: 1Gi}
            limits: {memory: 2Gi}
---
# Neither CPU-heavy nor memory-heavy.
apiVersion: apps/v1
kind: Deployment
metadata: {name: catalog, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: catalog}}
  template:
    metadata: {labels: {app: catalog}}
    spec:
      containers:
        - name: catalog
          image: shop/catalog:1.0
          resources:
            requests: {cpu: 750m, memory: 2Gi}
            limits: {memory: 3Gi}
---
# CPU-heavy: packs well beside the memory-heavy pods below.
apiVersion: apps/v1
kind: Deployment
metadata: {name: thumbnails, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: thumbnails}}
  template:
    metadata: {labels: {app: thumbnails}}
    spec:
      containers:
        - name: thumbnails
          image: shop/thumbnails:1.0
          resources:
            requests: {cpu: 2, memory: 1Gi}
            limits: {memory: 1Gi}
---
# Memory-heavy, and one to a node.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: cache, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app: cache}}
      containers:
        - name: cache
          image: shop/cache:1.0
          resources:
            requests: {cpu: 250m, memory: 6Gi}
            limits: {memory: 6Gi}
---
# Large, and last in the queue: by then the scheduler has put something on every node.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: search, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      containers:
        - name: search
          image: shop/search:1.0
          resources:
            requests: {cpu: 1500m, memory: 12Gi}
            limits: {memory: 12Gi}

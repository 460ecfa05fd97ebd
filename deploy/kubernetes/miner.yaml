apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamminer-miner
spec:
  replicas: 2 # they share the segments; without segment_by, one stands by
  strategy: {type: Recreate} # so that two releases never write side by side
  selector:
    matchLabels: &labels {app.kubernetes.io/component: miner}
  template:
    metadata:
      labels: *labels
    spec:
      # Mining a small feed compiles the kernels, which a standby would otherwise do as it takes over.
      initContainers:
        - name: compile
          image: streamminer
          command:
            - sh
            - -ec
            - |
              streamminer simulate --days 3 --baskets-per-day 2000 --change none --output feed.jsonl
              streamminer replay feed.jsonl --window 1d --refresh 6h --output rules.csv
          workingDir: /tmp
          resources: &resources
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /var/cache/streamminer}
            - {name: scratch, mountPath: /tmp}
      containers:
        - name: streamminer
          image: streamminer
          command: [streamminer, miner]
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources: *resources

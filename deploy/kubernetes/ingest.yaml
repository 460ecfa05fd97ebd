apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamminer-ingest
spec:
  replicas: 2 # up to one for each partition of the input topic
  strategy: {type: Recreate} # so that two releases never write side by side
  selector:
    matchLabels: &labels {app.kubernetes.io/component: ingest}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: streamminer
          image: streamminer
          command: [streamminer, ingest]
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 512Mi}

apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamminer-api
spec:
  replicas: 2 # they share nothing, so add more for more look-ups
  selector:
    matchLabels: &labels {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: streamminer
          image: streamminer
          command: [streamminer, api]
          env:
            - name: STREAMMINER_API_TOKEN
              valueFrom:
                secretKeyRef: {name: streamminer-api, key: token}
          ports:
            - {name: http, containerPort: 8080}
          # The API's own check, which goes on passing while it serves from memory without Redis.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # The Service must stop sending requests before the server stops taking them.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: streamminer-api
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8080, targetPort: http}

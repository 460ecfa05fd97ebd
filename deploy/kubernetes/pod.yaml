# What the pods of every role have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8081"}
    spec:
      # A Service's links are STREAMMINER_* variables, which would be refused as unknown settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamminer
          envFrom:
            - configMapRef: {name: streamminer}
            - secretRef: {name: streamminer-servers, optional: true}
          env:
            # Numba would otherwise start a thread for each of the node's cores.
            - name: NUMBA_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
          ports:
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /var/cache/streamminer}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: kernels, emptyDir: {sizeLimit: 256Mi}}
        - {name: scratch, emptyDir: {sizeLimit: 256Mi}}

# Ingest, miners and the API, on a Kafka and a Redis that you already run. Set the image and the
# settings below, then:
#   kubectl create secret generic streamminer-api --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: streamminer
    newName: streamminer
    newTag: 0.1.0

# The map's name holds a hash of these, so that a change restarts the pods. Passwords go in an
# optional secret named streamminer-servers, under their variables' names.
configMapGenerator:
  - name: streamminer
    literals:
      - STREAMMINER_NAME=pos
      - STREAMMINER_KAFKA=kafka:9092
      - STREAMMINER_REDIS=redis://redis:6379
      - STREAMMINER_WINDOW=28d
      - STREAMMINER_HOST=0.0.0.0
      - STREAMMINER_HEALTH_PORT=8081
      - STREAMMINER_LOG_FORMAT=json

resources: [ingest.yaml, miner.yaml, api.yaml]

patches:
  - path: pod.yaml
    target: {kind: Deployment}

labels:
  - pairs: {app.kubernetes.io/name: streamminer}
    includeSelectors: true

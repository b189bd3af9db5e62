apiVersion: v1
kind: Pod
metadata: {name: privileged, namespace: shop}
spec: {hostPID: true, containers: [{name: app, image: "nginx:1.29"}]}
---
# Its lock puts the value back, with a warning.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ignoring
  namespace: shop
  annotations: {belay.dev/create-only: "true", belay.dev/on-update: ignore}
data: {key: second}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unknown-field, namespace: shop}
spec: {}
---
apiVersion: v1
kind: ConfigMop
metadata: {name: unknown-kind, namespace: shop}

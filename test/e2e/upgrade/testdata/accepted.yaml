apiVersion: v1
kind: ConfigMap
metadata: {name: applied, namespace: shop}
data: {key: first}
---
# It exists, so apply skips it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lifecycle
  namespace: shop
  annotations: {client.lifecycle.config.k8s.io/mutation: ignore}
data: {key: first}

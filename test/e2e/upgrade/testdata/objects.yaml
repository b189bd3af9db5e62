# What the cluster holds before the library is installed.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: legacy}
---
apiVersion: v1
kind: Pod
metadata: {name: from-before, namespace: shop}
spec: {hostPID: true, containers: [{name: app, image: "nginx:1.29"}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: shop}
spec: {rules: [{host: shop.example}]}
---
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: shop, labels: {belay.dev/create-only: "true"}}
stringData: {password: first}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: locked
  namespace: shop
  annotations: {belay.dev/create-only: "true", belay.dev/prevent-delete: "true"}
data: {key: first}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ignoring
  namespace: shop
  annotations: {belay.dev/create-only: "true", belay.dev/on-update: ignore}
data: {key: first}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lifecycle
  namespace: shop
  annotations: {client.lifecycle.config.k8s.io/mutation: ignore}
data: {key: first}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {app.kubernetes.io/name: web}
  annotations: {belay.dev/create-only: "true", belay.dev/locked-fields: spec.replicas}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "nginx:1.29"}]}

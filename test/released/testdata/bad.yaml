apiVersion: v1
kind: ConfigMap
metadata: {name: bad}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unknown-field}
spec: {}

apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations:
    belay.dev/create-only: "true"
data:
  region: eu-west

apiVersion: belay.dev/v1alpha1
kind: PolicyException
metadata:
  name: vendor
spec:
  policies: [require-team]
  matchResources:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: vendor}
  reason: The vendor's installer sets no labels of ours.

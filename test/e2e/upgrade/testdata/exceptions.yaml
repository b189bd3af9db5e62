apiVersion: belay.dev/v1alpha1
kind: PolicyException
metadata: {name: legacy}
spec:
  policies: [pod-security-baseline]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: legacy}}}
  reason: its Pods need the host's processes
  expires: "2199-01-01T00:00:00Z"
---
apiVersion: belay.dev/v1alpha1
kind: PolicyException
metadata: {name: expired}
spec:
  policies: [pod-security-baseline]
  matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}}
  reason: its Pods once needed the host's processes
  expires: "2020-01-01T00:00:00Z"
---
apiVersion: belay.dev/v1alpha1
kind: PolicyException
metadata: {name: vendor}
spec:
  policies: [trusted-registries]
  images: [vendor.example/*]
  reason: the vendor has its own registry

# The library gives it resources.
apiVersion: v1
kind: Pod
metadata: {name: hardened, namespace: shop}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: app
    image: nginx:1.29
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}

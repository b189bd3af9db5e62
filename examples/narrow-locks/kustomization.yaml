# The Component narrow-locks, with Deployments added to the resources on which lock annotations hold.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../config/kustomize/standalone
components:
- ../../config/kustomize/components/narrow-locks
patches:
- target: {kind: MutatingWebhookConfiguration, name: belay-locks}
  patch: |-
    - op: add
      path: /webhooks/0/rules/-
      value: {apiGroups: [apps], apiVersions: ["*"], scope: "*", operations: [UPDATE], resources: [deployments]}
- target: {kind: ValidatingWebhookConfiguration, name: belay-locks}
  patch: |-
    - op: add
      path: /webhooks/0/rules/-
      value:
        {apiGroups: [apps], apiVersions: ["*"], scope: "*", operations: [UPDATE, DELETE],
        resources: [deployments, deployments/status]}
    - op: add
      path: /webhooks/2/rules/-
      value: {apiGroups: [apps], apiVersions: ["*"], scope: "*", operations: [CREATE, UPDATE], resources: [deployments]}
# Only for a resource that can be scaled.
- target: {kind: (Validating|Mutating)WebhookConfiguration, name: belay-locks}
  patch: |-
    - op: add
      path: /webhooks/1/rules/-
      value: {apiGroups: [apps], apiVersions: ["*"], scope: "*", operations: [UPDATE], resources: [deployments/scale]}

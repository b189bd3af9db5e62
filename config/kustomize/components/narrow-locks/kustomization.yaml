# Lock annotations hold only on Secrets, ConfigMaps and claims, and other writes cost the API server nothing. No rule
# has a wildcard for a group or a resource, which GKE Autopilot forbids. examples/narrow-locks adds a resource.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
# None of these resources has /scale, but a rule may not be empty, and patches address rules by their position.
- target: {kind: (Validating|Mutating)WebhookConfiguration, name: belay-locks}
  patch: |-
    - {op: test, path: /webhooks/1/name, value: scale.locks.belay.dev}
    - {op: replace, path: /webhooks/0/rules/0/apiGroups, value: [""]}
    - {op: replace, path: /webhooks/0/rules/0/resources, value: [secrets, configmaps, persistentvolumeclaims]}
    - {op: replace, path: /webhooks/1/rules/0/apiGroups, value: [""]}
    - {op: replace, path: /webhooks/1/rules/0/resources, value: [persistentvolumeclaims/scale]}
- target: {kind: ValidatingWebhookConfiguration, name: belay-locks}
  patch: |-
    - {op: test, path: /webhooks/2/name, value: values.locks.belay.dev}
    - {op: copy, from: /webhooks/0/rules/0/apiGroups, path: /webhooks/0/rules/1/apiGroups}
    - {op: copy, from: /webhooks/0/rules/0/resources, path: /webhooks/0/rules/1/resources}
    - {op: copy, from: /webhooks/0/rules/0/apiGroups, path: /webhooks/2/rules/0/apiGroups}
    - {op: copy, from: /webhooks/0/rules/0/resources, path: /webhooks/2/rules/0/resources}
    - {op: add, path: /webhooks/0/rules/0/resources/-, value: persistentvolumeclaims/status}

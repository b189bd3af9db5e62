apiVersion: belay.dev/v1alpha1
kind: Policy
metadata:
  name: require-team
spec:
  validationActions: [Warn, Audit]
  matchConstraints:
    resourceRules:
    - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}
  validations:
  - expression: has(object.metadata.labels) && 'team' in object.metadata.labels
    message: the label team is missing

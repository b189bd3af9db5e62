apiVersion: belay.dev/v1alpha1
kind: Policy
metadata: {name: no-bad-name}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: "object.metadata.name != 'bad'", message: not that name}]

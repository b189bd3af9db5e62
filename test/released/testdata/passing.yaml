policies: [policy.yaml]
cases:
- {name: a good name is allowed, object: good.yaml, expect: allow}
- {name: a bad name is refused, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: bad}}, expect: deny}

policies: [policy.yaml]
cases:
- {name: a wrong expectation, object: good.yaml, expect: deny}

policies: [policy.yaml]
cases:
- name: a Deployment with a team passes
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, labels: {team: shop}}
  expect: allow
- name: one with no labels gets a warning
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
  expect: warn
  messages: [the label team is missing]

policies: [policy.yaml]
x-app: &app {name: app, image: registry.k8s.io/pause:3.10}
x-pod: &pod {apiVersion: v1, kind: Pod, metadata: {name: web}}
cases:
- name: a Pod with no security context is allowed
  object: {<<: *pod, spec: {containers: [*app]}}
  expect: allow
- name: a privileged init container is refused by name
  object: {<<: *pod, spec: {containers: [*app], initContainers: [{<<: *app, name: setup, securityContext: {privileged: true}}]}}
  expect: deny
  messages: ["must not set securityContext.privileged: setup"]
- name: every broken rule is named at once
  object:
    <<: *pod
    spec:
      hostPID: true
      containers: [{<<: *app, securityContext: {capabilities: {add: [CHOWN, SYS_ADMIN]}}}]
      volumes: [{name: root, hostPath: {path: /}}]
  expect: deny
  messages: ["must not be true: hostPID", "must not hold: SYS_ADMIN", "hostPath: root"]
- name: an AppArmor annotation may name a profile of the node
  object:
    <<: *pod
    metadata: {name: web, annotations: {container.apparmor.security.beta.kubernetes.io/app: localhost/web}}
    spec: {containers: [*app]}
  expect: allow
- name: an AppArmor annotation may not be unconfined
  object:
    <<: *pod
    metadata: {name: web, annotations: {container.apparmor.security.beta.kubernetes.io/app: unconfined}}
    spec: {containers: [*app]}
  expect: deny
  messages: [an AppArmor annotation]
- name: an AppArmor annotation needs the slash after localhost
  object:
    <<: *pod
    metadata: {name: web, annotations: {container.apparmor.security.beta.kubernetes.io/app: localhost-web}}
    spec: {containers: [*app]}
  expect: deny
  messages: [an AppArmor annotation]
- name: a Deployment is refused for its template
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec: {template: {spec: {hostNetwork: true, containers: [*app]}}}
  expect: deny
  messages: [on the Pod template, hostNetwork]
- name: a Pod from before the policy can be labelled
  oldObject: {<<: *pod, spec: {hostPID: true, containers: [*app]}}
  object: {<<: *pod, metadata: {name: web, labels: {team: shop}}, spec: {hostPID: true, containers: [*app]}}
  expect: skip
- name: a privileged debug container is refused
  subresource: ephemeralcontainers
  oldObject: {<<: *pod, spec: {containers: [*app]}}
  object: {<<: *pod, spec: {containers: [*app], ephemeralContainers: [{<<: *app, name: debug, securityContext: {privileged: true}}]}}
  expect: deny
  messages: ["privileged: debug"]
---
policies: [policy.yaml]
params:
  pod-security-baseline: {hostPaths: [/var/log], hostPorts: [9100], capabilities: [NET_ADMIN]}
x-app: &app {name: app, image: registry.k8s.io/pause:3.10}
x-pod: &pod {apiVersion: v1, kind: Pod, metadata: {name: agent}}
cases:
- name: parameters allow a path, a port and a capability
  object:
    <<: *pod
    spec:
      containers: [{<<: *app, ports: [{containerPort: 9100, hostPort: 9100}], securityContext: {capabilities: {add: [NET_ADMIN]}}}]
      volumes: [{name: logs, hostPath: {path: /var/log}}]
  expect: allow
- name: an allowed path does not allow what it leads to
  object: {<<: *pod, spec: {containers: [*app], volumes: [{name: logs, hostPath: {path: /var/log/../..}}]}}
  expect: deny

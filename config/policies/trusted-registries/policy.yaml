# Images must come from the listed registries, or paths within them.
apiVersion: belay.dev/v1alpha1
kind: Policy
metadata:
  name: trusted-registries
  labels:
    app.kubernetes.io/part-of: belay-library
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [pods, pods/ephemeralcontainers]
  # A Pod from before the policy can still be labelled and annotated.
  allowExistingViolations: true
  podTemplates: true
  templateFailurePolicy: Ignore
  params:
    registries: [registry.k8s.io, docker.io/library]
  variables:
  # Debug containers are apart, so that a Pod's own violation excuses none of theirs.
  # Names are read as a container runtime reads them: nginx is docker.io/library/nginx.
  - name: own
    expression: >-
      ((object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.?image.orValue('')) +
      object.spec.?volumes.orValue([]).filter(v, has(v.image)).map(v, v.image.?reference.orValue('')))
      .map(image, image.matches('^([^/]*[.:A-Z][^/]*|localhost)/') ? image : 'docker.io/' + image)
      .map(image, image.startsWith('index.docker.io/') ? image.substring(size('index.')) : image)
      .map(image, image.matches('^docker[.]io/[^/]+$') ? image.replace('/', '/library/') : image)
      .filter(image, !params.?registries.orValue([]).exists(registry, image.startsWith(registry.endsWith('/') ? registry : registry + '/')))
  - name: debug
    expression: >-
      object.spec.?ephemeralContainers.orValue([]).map(c, c.?image.orValue(''))
      .map(image, image.matches('^([^/]*[.:A-Z][^/]*|localhost)/') ? image : 'docker.io/' + image)
      .map(image, image.startsWith('index.docker.io/') ? image.substring(size('index.')) : image)
      .map(image, image.matches('^docker[.]io/[^/]+$') ? image.replace('/', '/library/') : image)
      .filter(image, !params.?registries.orValue([]).exists(registry, image.startsWith(registry.endsWith('/') ? registry : registry + '/')))
  - name: trusted
    expression: params.?registries.orValue([]).join(' or ')
  validations:
  - expression: size(variables.own) == 0
    messageExpression: >-
      'images must come from ' + variables.trusted + ', and these do not: ' + variables.own.distinct().join(', ')
  - expression: size(variables.debug) == 0
    messageExpression: >-
      'debug images must come from ' + variables.trusted + ', and these do not: ' + variables.debug.distinct().join(', ')

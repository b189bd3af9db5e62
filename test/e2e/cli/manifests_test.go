package cli

import (
	"fmt"
	"strings"
)

func join(manifests ...string) string { return strings.Join(manifests, "\n---\n") + "\n" }

// object is a manifest in the namespace $ID, which cluster-scoped kinds ignore.
// After a comma, name may go on with more metadata.
func object(apiVersion, kind, name, body string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {namespace: $ID, name: %s}\n%s",
		apiVersion, kind, name, body)
}

func namespace(labels string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata: {name: $ID, labels: {" + labels + "}}"
}

func configMap(name, data string) string { return object("v1", "ConfigMap", name, "data: {"+data+"}") }

const (
	baseline   = "pod-security.kubernetes.io/enforce: baseline"
	createOnly = ", annotations: {client.lifecycle.config.k8s.io/mutation: ignore}"
	// selectedLabel is the label that a fixture's webhooks and policies select.
	selectedLabel = ", labels: {fixture: $ID}"
	rbac          = "rbac.authorization.k8s.io/v1"
)

// template is a Pod template, whose spec starts with fields.
func template(fields string) string {
	return "{metadata: {labels: {fixture: $ID}}, spec: {" + fields +
		" containers: [{name: app, image: registry.example/app:1}]}}"
}

func deployment(name, podFields string) string {
	return object("apps/v1", "Deployment", name,
		"spec: {selector: {matchLabels: {fixture: $ID}}, template: "+template(podFields)+"}")
}

func role(kind, name, rules string) string { return object(rbac, kind, name, "rules: ["+rules+"]") }

// binding gives the user $ID a role.
func binding(kind, name, roleKind, role string) string {
	return object(rbac, kind, name, fmt.Sprintf(
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}\nsubjects: [{kind: User, name: $ID}]",
		roleKind, role))
}

// widgetCRD defines Widget in $ID.example/v1, with any more properties of spec.
func widgetCRD(properties string) string {
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$ID.example}
spec:
  group: $ID.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [w$ID]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, properties: {phase: {type: string, enum: [Up]}}}
          spec:
            type: object
            required: [size]
            x-kubernetes-validations: [{rule: self.size <= self.limit, message: size is over the limit}]
            properties:
              size: {type: integer, minimum: 1}
              limit: {type: integer, default: 10}
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              ` + properties
}

func widget(name, spec string) string {
	return object("$ID.example/v1", "Widget", name, "spec: {"+spec+"}")
}

// givenWidgets installs the CRD.
func (s fixture) givenWidgets(properties string) {
	s.Helper()
	s.belay("apply", widgetCRD(properties)).expect(0, "widgets.$ID.example created server")
}

// policy is a Policy called $ID for a core resource, with more fields of spec.
func policy(resource, selector, spec string) string {
	return object("belay.dev/v1alpha1", "Policy", "$ID", fmt.Sprintf(`spec:
  matchConstraints:
    resourceRules: [{apiGroups: ["", $ID.example], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%s]}]
    %s: {matchLabels: {fixture: $ID}}
  %s`, resource, selector, spec))
}

func replaceOnce(text, old, replacement string) string {
	return strings.Replace(text, old, replacement, 1)
}

package verbs_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/plugin/simulate"
	"github.com/belay-k8s/belay/pkg/bundle"
	"github.com/belay-k8s/belay/test/e2e"
)

func service(name, port string) string {
	return `{apiVersion: v1, kind: Service, metadata: {name: ` + name + `, annotations: {` + createOnly +
		`}}, spec: {type: NodePort, ports: [{port: ` + port + "}]}}\n---\n"
}

func lockedMap(name, options, data string) string {
	return configMap(name+", annotations: {"+createOnly+options+"}", "data: {"+data+"}")
}

const gadgets = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: self.size < 10}]
            properties: {size: {type: integer, default: 3}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: view-gadgets, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}
rules: [{apiGroups: [shop.example], resources: [gadgets], verbs: [get]}]
`

func gadget(name, spec string) string {
	return "{apiVersion: shop.example/v1, kind: Gadget, metadata: {name: " + name + ", annotations: {" + createOnly +
		"}}, spec: {" + spec + "}}\n---\n"
}

func TestReadOnlyWithTheViewRoleAgreesWithADryRun(t *testing.T) {
	t.Parallel()
	as, namespace := viewer(t, "reader"), cluster.NewNamespace(t, map[string]string{
		"pod-security.kubernetes.io/enforce": "baseline",
	})
	in := " -n " + namespace
	kubectl(t, gadgets, "apply -f -").Succeeds(t)
	kubectl(t, "", "create clusterrolebinding deployer --clusterrole=cluster-admin --user=deployer").Succeeds(t)
	e2e.Eventually(t, "the CRD is published", func() error { return kubectl(t, "", "explain gadgets.spec.size").Err() })
	e2e.Eventually(t, "the viewer may read it", func() error {
		return kubectl(t, "", "auth can-i get gadgets"+in, as).Err()
	})
	stored := lockedMap("changed", "", "a: b") + lockedMap("shrunk", "", "a: b, c: d") +
		lockedMap("ignored", ", belay.dev/on-update: ignore", "a: b") +
		lockedMap("theirs", ", belay.dev/unlocked-for: deployer",
			"a: b") + lockedMap("edited", ", belay.dev/unlocked-fields: data.extra", "a: b") +
		service("same", "80") + service("moved", "80") + deployment("web", createOnly, nginx) +
		gadget("same", "") + gadget("grown", "")
	kubectl(t, stored, "apply --server-side --field-manager=belay -f -"+in).Succeeds(t)
	kubectl(t, "", `patch cm edited -p {"data":{"extra":"kept"}}`+in).Succeeds(t)
	enforce(t, policyIn(namespace, "owner", "serviceaccounts",
		`mutations: [{patchType: ApplyConfiguration,
    applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'by': request.userInfo.username}}}"}}]
  validations: [{
    expression: "object.metadata.name == 'default' || object.metadata.name.startsWith(object.metadata.labels.by)"}]`)+
		policyIn(namespace, "images", "pods",
			`validations: [{expression: "object.spec.containers.all(c, c.image.startsWith('nginx'))"}]`))

	account := func(name string) string {
		return "{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + "}}\n---\n"
	}
	cases := []struct {
		manifest string
		want     bundle.Outcome
	}{
		{lockedMap("changed", "", "a: c"), bundle.Denied},
		{lockedMap("shrunk", "", "a: b"), bundle.Denied},
		{lockedMap("ignored", ", belay.dev/on-update: ignore", "a: c"), bundle.Unchanged},
		{lockedMap("theirs", ", belay.dev/unlocked-for: deployer", "a: c"), bundle.Configured},
		{lockedMap("edited", ", belay.dev/unlocked-fields: data.extra", "a: b"), bundle.Unchanged},
		{lockedMap("bad", ", belay.dev/on-update: never", ""), bundle.Denied},
		{service("same", "80"), bundle.Unchanged},
		{service("moved", "81"), bundle.Denied},
		{deployment("web", createOnly, nginx), bundle.Unchanged},
		{deployment("pid", "", "hostPID: true, "+nginx), bundle.Denied},
		{deployment("redis", "", "containers: [{name: app, image: redis}]"), bundle.Denied},
		{deployment("orphan", "", "serviceAccountName: absent, "+nginx), bundle.Denied},
		{configMap("Bad_Name", ""), bundle.Invalid},
		{gadget("same", ""), bundle.Unchanged},
		{gadget("grown", "size: 4"), bundle.Denied},
		{gadget("huge", "size: 11"), bundle.Invalid},
		{gadget("odd", "colour: red"), bundle.Invalid},
		{account("deployer-one"), bundle.Created},
		{account("someone"), bundle.Denied},
		{configMap("lost, namespace: absent", ""), bundle.Invalid},
		{"{apiVersion: v1, kind: ConfigMop, metadata: {name: a}}\n---\n", bundle.UnknownKind},
	}
	var manifests string
	for _, c := range cases {
		manifests += c.manifest
	}
	out := exits(t, 1, belay(t, manifests, "check -f - -o json --read-only --as-user deployer"+in, as),
		"could not see: ", "validatingadmissionpolicies")
	local, server := results[bundle.Result](t, out),
		results[bundle.Result](t, belay(t, manifests, "check -f - -o json --as deployer"+in))
	for i, c := range cases {
		if local[i].Outcome != c.want || server[i].Outcome != c.want ||
			c.want != bundle.UnknownKind && local[i].CheckedBy != bundle.ByLocal {
			t.Errorf("want %s:\nread-only: %+v\n  dry run: %+v", c.want, local[i], server[i])
		}
	}

	// The object exists, though not yet in the version that the bundle adds.
	newVersion := strings.Replace(gadgets, "  versions:\n", "  versions:\n  - {name: v2, served: true, "+
		"storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n", 1)
	exits(t, 1, belay(t, newVersion+"---\n"+strings.Replace(gadget("grown", "size: 4"), "/v1", "/v2", 1),
		"check -f - --read-only --allow-unseen"+in, as), "this update changes spec.size")

	events, err := cluster.AuditEvents()
	e2e.Must(t, err)
	for _, event := range events {
		if event.ImpersonatedUser != nil && event.ImpersonatedUser.Username == "reader" &&
			!strings.HasSuffix(event.ObjectRef.Resource, "reviews") {
			t.Errorf("the reader sent %s %s", event.Verb, event.RequestURI)
		}
	}
}

func TestReadOnlySaysWhatItCouldNotSee(t *testing.T) {
	t.Parallel()
	as, namespace := viewer(t, "half-blind"), cluster.NewNamespace(t, nil)
	check := "check -f - --read-only -n " + namespace
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}}\n---\n"
	exits(t, 1, belay(t, secret, check, as), "forbidden", "none", "you may not read secrets in namespace "+namespace)
	belay(t, secret, check+" --allow-unseen", as).Succeeds(t, "warning: not checked")
	belay(t, secret+"{apiVersion: v1, kind: Namespace, metadata: {name: brand-new}}",
		"check -f - --read-only -n brand-new", as).Succeeds(t, "2 created")

	looksUp := policyIn(namespace, "lookup", "configmaps",
		"lookups: [{name: roles, apiVersion: rbac.authorization.k8s.io/v1, kind: Role}]\n"+
			"  validations: [{expression: size(lookups.roles) > 0}]")
	exits(t, 1, belay(t, looksUp+configMap("a", ""), check, as), "1 created, 1 forbidden",
		"you may not read roles.rbac")
	belay(t, looksUp+configMap("a", ""), check).Succeeds(t, "2 created")

	asks := policyIn(namespace, "asks", "configmaps",
		`validations: [{expression: "authorizer.requestResource.check('delete').allowed()"}]`)
	exits(t, 1, belay(t, asks+configMap("a", ""), check, as), "1 denied")
	exits(t, 1, belay(t, asks+configMap("a", ""), check+" --as-user other", as),
		`you may not read the permissions of the user "other"`)
	exits(t, 1, belay(t, asks+configMap("a", ""), check+" --as-user other"), "1 denied")

	kubectl(t, "", "create rolebinding outsider --clusterrole=view --user=outsider -n "+namespace).Succeeds(t)
	exits(t, 1, belay(t, configMap("a", ""), check+" --as=outsider"), "you may not read policies.belay.dev")
}

func TestEveryVerbThatNeedsAClusterExits3WhenItGivesNoAnswer(t *testing.T) {
	t.Parallel()
	closed := "--server=https://" + e2e.FreeAddress()
	for _, command := range []string{"check -f - --read-only", "scan", "locks", "lock cm/a", "unlock cm/a", "doctor"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			exits(t, 3, belay(t, configMap("a", ""), command, closed), "refused")
		})
	}
}

func TestOfflineKnowsTheResourceAndScopeOfEveryBuiltInKind(t *testing.T) {
	t.Parallel()
	offline, err := simulate.Offline(t.Context(), nil, simulate.Options{})
	e2e.Must(t, err)
	_, lists, err := cluster.Clientset.Discovery().ServerGroupsAndResources()
	e2e.Must(t, err)
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if strings.Contains(resource.Name, "/") || strings.Contains(list.GroupVersion, ".example/") {
				continue
			}
			got, known, _ := offline.Kind(t.Context(), schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
			if !known || got.Guessed || got.Resource.Resource != resource.Name ||
				got.Namespaced != resource.Namespaced {
				t.Errorf("%s in %s: got %+v, known: %t", resource.Name, list.GroupVersion, got, known)
			}
		}
	}
}

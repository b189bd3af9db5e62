package offline_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/pkg/bundle"
)

const (
	settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n---\n"
	web      = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  template: {spec: {hostPID: true, containers: [{name: app, image: "nginx:1.29"}]}}
---
`
	widgets = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgetry.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Widget, plural: widgetry}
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
            x-kubernetes-validations: [{rule: self.size < 10, message: too large}]
            properties:
              size: {type: integer, default: 3}
              parts:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}}}
---
`
)

func widget(spec string) string {
	return "{apiVersion: shop.example/v1, kind: Widget, metadata: {name: w}, spec: " + spec + "}\n"
}

func locked(options, data string) string {
	return `{apiVersion: v1, kind: ConfigMap,
		metadata: {name: settings, annotations: {client.lifecycle.config.k8s.io/mutation: ignore` + options + `}},
		data: ` + data + "}\n"
}

func TestCheckOffline(t *testing.T) {
	t.Parallel()
	refuseAll := func(resource string) string {
		return policyOn("never", resource, "validations: [{expression: 'false'}]")
	}
	asksAuthorizer := `"authorizer.group('').resource('pods').check('get').allowed()"`
	for _, c := range []struct {
		name, policies, against, bundle string
		flags                           []string
		exitCode                        int
		// The remaining fields describe the result for the bundle's last object.
		outcome          bundle.Outcome
		message, warning string
	}{
		{name: "built-in defaults are applied", bundle: web, outcome: bundle.Created,
			policies: policyOn("p", "deployments", `validations: [{expression: "object.spec.replicas == 1 &&
    object.spec.template.spec.containers[0].imagePullPolicy == 'IfNotPresent'"}]`)},
		{
			name:    "it says where it has no defaults",
			bundle:  "{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: a}}",
			outcome: bundle.Created,
			warning: "defaults of FlowSchema are not known",
		},
		{
			name: "a custom kind with no CRD is matched by its plural", policies: refuseAll("gateways"),
			bundle:   "{apiVersion: net.example/v1, kind: Gateway, metadata: {name: a}}",
			exitCode: 1, outcome: bundle.Denied, warning: "no CRD for Gateway",
		},
		{
			name: "a CRD gives the plural and defaults", against: widgets,
			bundle: widget("{}"), exitCode: 1, outcome: bundle.Denied, message: "size 3",
			policies: policyOn("p", "widgetry",
				`validations: [{expression: 'false', messageExpression: "'size ' + string(object.spec.size)"}]`),
		},
		{
			name: "a CRD's rules hold", bundle: widgets + widget("{size: 11}"),
			exitCode: 1, outcome: bundle.Invalid, message: "too large",
		},
		{
			name:   "a CRD says how an ApplyConfiguration merges lists",
			bundle: widgets + widget("{parts: [{name: a}]}"), outcome: bundle.Created,
			policies: policyOn("p", "widgetry", `mutations: [{patchType: ApplyConfiguration,
    applyConfiguration: {expression: "Object{spec: Object.spec{parts: [Object.spec.parts{name: 'b'}]}}"}}]
  validations: [{expression: size(object.spec.parts) == 2}]`),
		},
		{
			name:     "an unknown field is invalid",
			bundle:   "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}",
			exitCode: 1,
			outcome:  bundle.Invalid,
			message:  `unknown field "date"`,
		},
		{
			name:     "a removed version is an unknown kind",
			bundle:   "{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a}}",
			exitCode: 1,
			outcome:  bundle.UnknownKind,
			message:  "did you mean Ingress in networking.k8s.io/v1?",
		},
		{
			name: "a workload's Pod meets a policy on Pods", policies: refuseAll("pods"),
			bundle: web, exitCode: 1, outcome: bundle.Denied, message: "its Pod would be refused",
		},
		{
			name: "a workload's Pod meets Pod Security", exitCode: 1,
			outcome: bundle.Denied, message: "violates PodSecurity",
			bundle: "{apiVersion: v1, kind: Namespace, metadata: {name: shop, " +
				"labels: {pod-security.kubernetes.io/enforce: baseline}}}\n---\n" + web,
		},
		{
			name:     "the bundle's own policy judges it",
			bundle:   refuseAll("configmaps") + settings,
			exitCode: 1,
			outcome:  bundle.Denied,
		},
		{
			name:     "the bundle's policy must compile",
			bundle:   policyOn("p", "pods", "validations: [{expression: '1 +'}]"),
			exitCode: 1,
			outcome:  bundle.Invalid,
			message:  "spec.validations[0].expression",
		},
		{
			name: "Belay's policies leave kube-system alone", policies: refuseAll("configmaps"),
			bundle: settings, flags: []string{"-n", "kube-system"}, outcome: bundle.Created,
		},
		{
			name: "native policies do not", policies: nativePolicy + nativeBinding("all", "Deny"),
			bundle: settings, flags: []string{"-n", "kube-system"},
			exitCode: 1, outcome: bundle.Denied,
			message: "ValidatingAdmissionPolicy 'has-data' with binding 'all' denied request: it needs data",
		},
		{
			name:    "namespaces come from --against",
			against: "{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {tier: gold}}}",
			bundle:  settings, outcome: bundle.Created,
			policies: policyOn("p", "configmaps",
				`validations: [{expression: "namespaceObject.metadata.labels.tier == 'gold'"}]`),
		},
		{
			name:    "lookups see --against and the bundle",
			against: "{apiVersion: v1, kind: Secret, metadata: {name: a}}", outcome: bundle.Created,
			bundle: "{apiVersion: v1, kind: Secret, metadata: {name: b}}\n---\n" + settings,
			policies: policyOn("p", "configmaps",
				`lookups: [{name: secrets, apiVersion: v1, kind: Secret, namespace: default}]
  validations: [{expression: "size(lookups.secrets) == 2"}]`),
		},
		{
			name:     "an example kept beside its policy is still a new object",
			policies: nativePolicy + nativeBinding("all", "Deny") + settings,
			bundle:   settings,
			exitCode: 1,
			outcome:  bundle.Denied,
		},
		{
			name:     "a stored object in another version is not compared",
			against:  "{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a}}",
			bundle:   "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}}",
			exitCode: 3, outcome: bundle.Errored, message: "stored as autoscaling/v1",
		},
		{
			name:     "a mistyped built-in group is an unknown kind",
			bundle:   "{apiVersion: app/v1, kind: Deployment, metadata: {name: a}}",
			exitCode: 1,
			outcome:  bundle.UnknownKind,
			message:  "did you mean Deployment in apps/v1?",
		},
		{
			name: "a name must suit its kind", bundle: "{apiVersion: v1, kind: ConfigMap, metadata: {name: Bad_Name}}",
			exitCode: 1, outcome: bundle.Invalid, message: "metadata.name",
		},
		{
			name:    "a Role's name may have a colon",
			bundle:  "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: 'shop:reader'}}",
			outcome: bundle.Created,
		},
		{
			name:     "a label must be one",
			bundle:   "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: b c}}}",
			exitCode: 1,
			outcome:  bundle.Invalid,
			message:  "metadata.labels",
		},
		{
			name:     "a name that is no name is invalid",
			bundle:   "{apiVersion: v1, kind: ConfigMap, metadata: {name: a/b}}",
			exitCode: 1,
			outcome:  bundle.Invalid,
		},
		{name: "a new object does not look itself up", bundle: settings, outcome: bundle.Created,
			policies: policyOn("p", "configmaps", `lookups: [{name: others, apiVersion: v1, kind: ConfigMap}]
  validations: [{expression: "size(lookups.others) == 0"}]`)},
		{
			name: "a change to a locked object is denied", against: locked("", "{a: b}"),
			bundle: locked("", "{a: c}"), exitCode: 1, outcome: bundle.Denied, message: "data.a",
		},
		{
			name: "so is a field that the manifest drops", against: locked("", "{a: b, c: d}"),
			bundle: locked("", "{a: b}"), exitCode: 1, outcome: bundle.Denied, message: "data.c",
		},
		{
			name: "--skip-create-only skips it", against: locked("", "{a: b}"),
			bundle: locked("", "{a: c}"), flags: []string{"--skip-create-only"}, outcome: bundle.Skipped,
		},
		{
			name: "a lock that ignores leaves it unchanged", against: locked(", belay.dev/on-update: ignore", "{a: b}"),
			bundle:  locked(", belay.dev/on-update: ignore", "{a: c}"),
			outcome: bundle.Unchanged, warning: "was ignored",
		},
		{
			name:    "a lock knows a service account's groups",
			against: locked(", belay.dev/unlocked-for: 'group:system:serviceaccounts:ci'", "{a: b}"),
			bundle:  locked(", belay.dev/unlocked-for: 'group:system:serviceaccounts:ci'", "{a: c}"),
			flags:   []string{"--as-user", "system:serviceaccount:ci:deployer"}, outcome: bundle.Configured,
		},
		{name: "what the cluster filled in is no change", outcome: bundle.Unchanged,
			against: `{apiVersion: v1, kind: Service,
				metadata: {name: a, uid: "1", annotations: {belay.dev/create-only: "true"}},
				spec: {clusterIP: 10.0.0.1, ports: [{port: 80, protocol: TCP}]}}`,
			bundle: `{apiVersion: v1, kind: Service,
				metadata: {name: a, annotations: {belay.dev/create-only: "true"}}, spec: {ports: [{port: 80}]}}`},
		{
			name:     "a rule that asks the authorizer is not passed",
			policies: policyOn("p", "configmaps", "validations: [{expression: "+asksAuthorizer+"}]"), bundle: settings,
			exitCode: 3, outcome: bundle.Errored, message: "Policy p could not be run",
		},
		{
			name: "nor is a condition that does", bundle: settings, exitCode: 3,
			outcome: bundle.Errored, message: "only a cluster knows",
			policies: policyOn("p", "configmaps",
				"matchConditions: [{name: a, expression: "+asksAuthorizer+"}]\n  validations: [{expression: 'false'}]"),
		},
		{
			name:     "--allow-unseen makes that a warning",
			policies: policyOn("p", "configmaps", "validations: [{expression: "+asksAuthorizer+"}]"), bundle: settings,
			flags: []string{"--allow-unseen"}, outcome: bundle.Created, warning: "not checked",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := files{
				"policies.yaml": cmp.Or(c.policies, refuseAll("nodes")),
				"against.yaml":  c.against,
				"bundle.yaml":   c.bundle,
			}.write(t)
			args := append([]string{"-f", "bundle.yaml", "--policy", "policies.yaml"}, c.flags...)
			if c.against != "" {
				args = append(args, "--against", "against.yaml")
			}
			results := check(t, dir, c.exitCode, args...)
			got, by := results[len(results)-1], bundle.ByLocal
			if c.outcome == bundle.Errored || c.outcome == bundle.UnknownKind {
				by = bundle.ByNone
			}
			if got.Outcome != c.outcome || got.CheckedBy != by {
				t.Errorf("got %s by %s, want %s by %s: %s", got.Outcome, got.CheckedBy, c.outcome, by, got.Message)
			}
			contains(t, got.Message, c.message)
			contains(t, strings.Join(got.Warnings, "\n"), c.warning)
		})
	}
}

func TestCheckOfflineRefusesInputThatWouldCheckNothing(t *testing.T) {
	t.Parallel()
	dir := files{
		"settings.yaml": settings, "unbound.yaml": nativePolicy,
		"twice.yaml":    settings + "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}}",
		"broken.yaml":   "\n\n" + policyOn("p", "pods", "validations: [{expression: '1 +'}]"),
		"typo.yaml":     policyOn("p", "pods", "validation: []"),
		"misspelt.yaml": strings.Replace(nativePolicy, "AdmissionPolicy", "AdmisionPolicy", 1),
	}.write(t)
	for args, message := range map[string]string{
		"--offline":                        "needs something to judge by",
		"--offline --policy unbound.yaml":  "has no binding",
		"--offline --policy broken.yaml":   "broken.yaml:3: Policy p: spec.validations[0].expression",
		"--offline --policy typo.yaml":     `unknown field "spec.validation"`,
		"--offline --policy misspelt.yaml": "no such kind",
		"--offline --read-only":            "choose one",
		"--policy typo.yaml":               "need --offline",
		"--as-user ci":                     "need --offline or --read-only",
	} {
		contains(t,
			belay(t, dir, 2, append([]string{"check", "-f", "settings.yaml"}, strings.Fields(args)...)...).Stderr,
			message)
	}
	contains(t, belay(t, dir, 2, "check", "--offline", "--against", "settings.yaml", "-f", "twice.yaml").Stderr,
		"declared twice")
}

func TestCheckOfflineReadsTheFoldersWithinPolicyAndAgainst(t *testing.T) {
	t.Parallel()
	dir := files{
		"policies/a.yaml":      policyOn("a", "pods", "validations: [{expression: 'true'}]"),
		"policies/more/b.yaml": nativePolicy + nativeBinding("all", "Deny"),
		"base/a.yaml":          web, "base/more/b.yaml": locked("", "{a: b}"), "settings.yaml": settings,
	}.write(t)
	contains(t, check(t, dir, 1, "-f", "settings.yaml", "--policy", "policies")[0].Message, "it needs data")
	contains(t, check(t, dir, 1, "-f", "settings.yaml", "--against", "base")[0].Message, "create-only")
}

func TestNoVerbPrintsASecretsValue(t *testing.T) {
	t.Parallel()
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: swordfish}}"
	dir := files{
		"policy.yaml": policyOn("p", "secrets",
			`validations: [{expression: 'false', messageExpression: "'found ' + object.data.password"}]`),
		"secret.yaml": secret,
		"a.test.yaml": "policies: [policy.yaml]\ncases: [{name: a, object: secret.yaml, expect: deny, " +
			"mutated: {data: {password: bWFybGlu}}}]",
	}.write(t)
	printed := belay(t, dir, 1, "check", "--offline", "--policy", "policy.yaml", "-f", "secret.yaml").String() +
		belay(t, dir, 1, "test").String()
	for _, value := range []string{"swordfish", "c3dvcmRmaXNo", "bWFybGlu"} {
		if strings.Contains(printed, value) {
			t.Errorf("%q is in:\n%s", value, printed)
		}
	}
}

func TestCheckOfflineTakesTheLastOutputOfHelmTemplateForTheRelease(t *testing.T) {
	t.Parallel()
	hook := func(policy string) string {
		return locked(", belay.dev/prevent-delete: 'true', helm.sh/hook: 'pre-install,pre-upgrade', "+
			"helm.sh/hook-delete-policy: "+policy, "{a: b}") + "---\n"
	}
	recreate := strings.Replace(web, "spec:\n", "spec:\n  strategy: {type: Recreate}\n", 1)
	for _, c := range []struct {
		last, next string
		outcome    bundle.Outcome
	}{
		{locked("", "{a: b}"), locked("", "{a: b}"), bundle.Unchanged},
		{hook("before-hook-creation") + web, hook("before-hook-creation") + web, bundle.Denied},
		{hook("hook-succeeded") + web, hook("before-hook-creation") + web, bundle.Created},
		{web, recreate, bundle.Invalid},
	} {
		exitCode := 1
		if c.outcome.OK() {
			exitCode = 0
		}
		dir := files{"last.yaml": c.last, "next.yaml": c.next}.write(t)
		got := check(t, dir, exitCode, "-f", "next.yaml", "--against", "last.yaml", "--field-manager", "helm")[0]
		if got.Outcome != c.outcome {
			t.Errorf("got %s, want %s: %s\n%s", got.Outcome, c.outcome, got.Message, c.next)
		}
	}
}

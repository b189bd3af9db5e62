package verbs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-k8s/belay/internal/plugin/scan"
	"github.com/belay-k8s/belay/test/e2e"
)

const nativeNotOdd = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: not-odd}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]
  validations: [{expression: "object.metadata.name != 'odd'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: not-odd}
spec: {policyName: not-odd, validationActions: [Audit]}
`

func TestScanPagesThroughWhatAPolicyWouldRefuse(t *testing.T) {
	t.Parallel()
	namespace := cluster.NewNamespace(t, nil)
	objects := deployment("web", "", "hostPID: true, "+nginx) + deployment("fine", "", nginx)
	for i := range 7 {
		objects += configMap(fmt.Sprint("item-", i), fmt.Sprintf("data: {size: '%d'}", i))
	}
	objects += configMap("odd", "data: {size: large}")
	kubectl(t, objects, "create -f - -n "+namespace).Succeeds(t)
	if cluster.Program(e2e.ControllerManager) != "" {
		kubectl(t, "", "rollout status deployment/web -n "+namespace).Succeeds(t)
	}
	small := policyIn(namespace, "small", "configmaps",
		`validations: [{expression: "int(object.data.?size.orValue('0')) < 4", message: too large}]`)
	input := small + policyIn(namespace, "pid", "pods",
		"podTemplates: true\n  validations: [{expression: '!has(object.spec.hostPID)'}]") +
		strings.Replace(policyIn(namespace, "updates", "configmaps",
			`validations: [{expression: "oldObject.metadata.name != 'item-0'"}]`),
			"CREATE, ", "", 1) + `
apiVersion: belay.dev/v1alpha1
kind: PolicyException
metadata: {name: five}
spec: {policies: [` + namespace +
		`-small], reason: test, matchConditions: [{name: a, expression: "object.metadata.name == 'item-5'"}]}`

	out := exits(t, 1, belay(t, input, "scan -f - --chunk-size 2 -o json"), `"excepted": 1`, "too large")
	var got []string
	for _, f := range results[scan.Finding](t, out) {
		got = append(got, fmt.Sprint(f.Outcome, " ", f.Kind, " ", f.Name, " ", strings.TrimPrefix(f.Policy, namespace)))
	}
	want := []string{
		"fail ConfigMap item-0 -updates", "fail ConfigMap item-4 -small",
		"fail ConfigMap item-6 -small", "error ConfigMap odd -small", "fail Deployment web -pid",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	kubectl(t, "", "get bpol "+namespace+"-small").Fails(t, "NotFound")
	belay(t, input, "scan -f - -n kube-public").Succeeds(t, "0 in violation", "no object is matched by")
	exits(t, 1, belay(t, nativeNotOdd, "scan -f - -n "+namespace), namespace+"/odd", "not-odd", "1 in violation")

	exits(t, 1, belay(t, input, "scan -f - -n absent"), "not found")

	enforce(t, small)
	exits(t, 1, belay(t, "", "scan -n "+namespace), "item-5", "4 in violation")
}

func TestScanPassesTheObjectsThatAQuotaWouldHaveAdmitted(t *testing.T) {
	t.Parallel()
	namespace := cluster.NewNamespace(t, nil)
	atMostTwo := policyIn(namespace, "two", "configmaps",
		"lookups: [{name: all, apiVersion: v1, kind: ConfigMap, namespace: "+namespace+`}]
  validations: [{
    expression: "object.metadata.name.size() > 1 || lookups.all.filter(m, m.metadata.name.size() == 1).size() < 2"}]`)
	kubectl(t, configMap("a", "")+configMap("b", ""), "create -f - -n "+namespace).Succeeds(t)
	belay(t, atMostTwo, "scan -f - -n "+namespace).Succeeds(t, "0 in violation")
	kubectl(t, configMap("c", ""), "create -f - -n "+namespace).Succeeds(t)
	exits(t, 1, belay(t, atMostTwo, "scan -f - -n "+namespace), "3 in violation")
}

func TestScanDoesNotPassWhatItMayNotList(t *testing.T) {
	t.Parallel()
	policy := policyIn("nowhere", "secrets", "secrets", "validations: [{expression: 'true'}]")
	exits(t, 1, belay(t, policy, "scan -f -", viewer(t, "scanner")), "you may not read secrets")
}

package verbs_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

const (
	sloppyPod = `{apiVersion: v1, kind: Pod, metadata: {name: sloppy},
		spec: {hostPID: true, containers: [{name: app, image: someone/app}]}}`
	hardenedPod = `apiVersion: v1
kind: Pod
metadata: {name: hardened}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers: [{name: app, image: "nginx:1.29",
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
`
	shopIngress = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
		spec: {rules: [{host: shop.example}]}}`
	labelled = `{apiVersion: v1, kind: Secret, metadata: {name: db, labels: {` + createOnly +
		`}}, stringData: {password: first}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, labels: {` + createOnly + `}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`
)

func TestTheLibraryInstallsInBothModesBecomesReadyAndActs(t *testing.T) {
	cluster.Need(t, e2e.ControllerManager) // It aggregates the role for the lookup.
	shop, blog := " -n "+cluster.NewNamespace(t, nil), " -n "+cluster.NewNamespace(t, nil)
	kubectl(t, shopIngress+"\n---\n"+labelled, "create -f -"+shop).Succeeds(t)
	folder := func(mode string) string { return filepath.Join(e2e.Root(), "config", "policies", mode) }
	install := func(mode string, policies int) {
		if out := kubectl(t, "", "apply -k", folder(mode)).Succeeds(t); out.Stderr != "" {
			t.Errorf("%s mode draws warnings: %s", mode, out.Stderr)
		}
		out := kubectl(t, "",
			"wait bpol --for=condition=Ready --timeout=2m -l app.kubernetes.io/part-of=belay-library").Succeeds(t)
		if ready := strings.Count(out.Stdout, "\n"); ready != policies {
			t.Fatalf("%d policies are Ready in %s mode, want %d", ready, mode, policies)
		}
	}
	t.Cleanup(func() {
		cluster.Kubectl(context.Background(), "", "delete", "--ignore-not-found", "-k", folder("enforce")).Succeeds(t)
	})
	violations := []struct {
		stdin, command string
		policies       []string
	}{
		{
			sloppyPod, "create -f -" + shop,
			[]string{"pod-security-baseline", "pod-security-restricted", "trusted-registries", "no-floating-tags"},
		},
		{
			deployment("web", "", "hostPID: true, "+nginx), "create -f -" + shop,
			[]string{"required-labels", "pod-security-baseline"},
		},
		{shopIngress, "create -f -" + blog, []string{"unique-ingress-hosts"}},
		{"", `patch secret db -p {"stringData":{"password":"second"}}` + shop, []string{"create-only-secrets"}},
		{"", "delete pvc data" + shop, []string{"create-only-claims"}},
	}
	const resources = " -o jsonpath={.spec.containers[0].image}{.spec.containers[0].resources}"

	install("audit", 9)
	modes := kubectl(t, "",
		"get validatingwebhookconfiguration,mutatingwebhookconfiguration belay-policies -o jsonpath={..failurePolicy}").
		Succeeds(t, "Ignore")
	if strings.Contains(modes.Stdout, "Fail") {
		t.Errorf("audit mode would refuse writes while Belay is down: %s", modes)
	}
	for _, v := range violations {
		kubectl(t, v.stdin, v.command+" --dry-run=server").Succeeds(t, v.policies...)
	}
	kubectl(t, hardenedPod, "create -f - --dry-run=server"+shop+resources).Succeeds(t,
		"nginx:1.29{}", "requests-and-limits")
	kubectl(t, sloppyPod, "create -f -"+shop).Succeeds(t)

	for _, name := range []string{
		"pod-security-baseline", "pod-security-restricted",
		"trusted-registries", "no-floating-tags", "requests-and-limits",
	} {
		kubectl(t, "", "wait --for=jsonpath={.status.background.fail}=1 --timeout=2m bpol/"+name).Succeeds(t)
	}
	kubectl(t, "", "wait --for=jsonpath={.status.background.pass}=1 --timeout=2m bpol/unique-ingress-hosts").Succeeds(t)

	install("enforce", 11)
	for _, v := range violations {
		kubectl(t, v.stdin, v.command+" --dry-run=server").Fails(t, v.policies...)
	}
	kubectl(t, "", "label pod sloppy from=before"+shop).Succeeds(t)
	kubectl(t, hardenedPod, "create -f -"+shop+resources).Succeeds(t,
		`nginx:1.29{"limits":{"memory":"512Mi"},"requests":{"cpu":"100m","memory":"128Mi"}}`)
	kubectl(t, "", "debug hardened --image=busybox:1.37 --profile=sysadmin"+shop).Fails(t, "pod-security-baseline")

	kubectl(t, "", `patch bpol registry-mirror --type=merge -p `+
		`{"spec":{"params":{"mirrors":{"docker.io":"registry.k8s.io/hub"}}}}`).Succeeds(t)
	e2e.Eventually(t, "the mirror is used", func() error {
		if out := kubectl(t, hardenedPod, "create -f - --dry-run=server"+blog+resources); !strings.HasPrefix(out.Stdout,
			"registry.k8s.io/hub/library/nginx:1.29{") {
			return errors.New(out.String())
		}
		return nil
	})
}

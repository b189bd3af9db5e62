package install

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestNarrowLocksHoldOnTheListedResourcesAndThePluginSaysSo(t *testing.T) {
	_, err := e2e.Build("kubectl-belay")
	e2e.Must(t, err)
	install(t, e2e.Kustomization(t, "standalone", "narrow-locks"))
	in := " -n " + cluster.NewNamespace(t, nil)
	cluster.Kubectl(t.Context(), `# YAML
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		strings.Fields("create -f -"+in)...).Succeeds(t)
	kubectl(t, "create secret generic a"+in).Succeeds(t)
	kubectl(t, "create configmap a"+in).Succeeds(t)
	kubectl(t, "create deployment a --image=app"+in).Succeeds(t)
	const annotations = " belay.dev/create-only=true belay.dev/prevent-delete=true"
	holdsOn := func(object string) {
		t.Helper()
		awaitOutput(t, "is create-only", func() e2e.Output { return tryChange(t, object) })
		kubectl(t, "delete --dry-run=server "+object).Fails(t, "prevent-delete")
	}
	for _, object := range []string{"secret/a" + in, "configmap/a" + in, "pvc/a" + in} {
		kubectl(t, "annotate "+object+" belay.dev/on-update=perhaps").Fails(t, "perhaps")
		kubectl(t, "annotate "+object+annotations).Succeeds(t)
		holdsOn(object)
	}
	tryChange(t, "pvc/a"+in, "--subresource=status").Fails(t, "is create-only")

	const listed = "hold only on configmaps, persistentvolumeclaims, secrets"
	deployment := "deployment/a" + in
	kubectl(t, "belay lock "+deployment).Fails(t, listed)
	kubectl(t, "annotate "+deployment+annotations).Succeeds(t)
	tryChange(t, deployment).Succeeds(t)
	kubectl(t, "belay locks deployments"+in).Succeeds(t, listed)
	awaitOutput(t, listed, func() e2e.Output { return kubectl(t, "belay doctor") })

	kubectl(t, "apply -k", filepath.Join(e2e.Root(), "examples", "narrow-locks")).Succeeds(t)
	holdsOn(deployment)
	kubectl(t, "scale --replicas=2 "+deployment).Fails(t, "is create-only")
	kubectl(t, "belay unlock "+deployment).Succeeds(t)
	kubectl(t, "belay lock "+deployment).Succeeds(t)
	kubectl(t, "belay unlock secret/a configmap/a pvc/a "+deployment).Succeeds(t)
}

func TestInTheNamespaceOfHeartbeatsALockRefusesWhatItWouldIgnore(t *testing.T) {
	install(t, standalone)
	kubectl(t, "create configmap locked -n kube-node-lease").Succeeds(t)
	object := "configmap/locked -n kube-node-lease"
	kubectl(t, "annotate "+object+" belay.dev/create-only=true belay.dev/on-update=ignore").Succeeds(t)
	tryChange(t, object).Fails(t, "is create-only")
	kubectl(t, "delete "+object).Succeeds(t)
}

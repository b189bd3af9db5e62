package locks

import (
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/test/e2e"
)

const madeUpOwner = `{"metadata": {"ownerReferences": [
	{"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "1"}]}}`

func TestPreventDeleteClosesEveryWayToDelete(t *testing.T) {
	s := newFixture(t)
	s.create(configMap("kept", preventDelete, "key: old"), configMap("plain", locked, "key: old"),
		configMap("ignores", preventDelete+"belay.dev/on-update: ignore", ""))
	s.refused(s.kubectl("delete configmap/kept"), "may not be deleted", "belay.dev/prevent-delete")
	s.refused(s.kubectl("delete configmap/kept --dry-run=server"))
	s.refused(s.send(configMap("kept", "", "key: new"), "replace --force"))
	s.refused(s.patch("configmap/kept", madeUpOwner), "metadata.ownerReferences")
	s.patch("configmap/ignores", madeUpOwner).Succeeds(t, "metadata.ownerReferences was ignored")
	s.has("configmap/ignores", ".metadata.ownerReferences", "")
	// Each review of a deletecollection comes without a name.
	s.refused(s.kubectl("delete --raw /api/v1/namespaces/"+s.name+"/configmaps?fieldSelector=metadata.name=kept"),
		"ConfigMap "+s.name+"/kept ")
	s.has("configmap/kept", ".data.key", "old")

	s.create("apiVersion: v1\nkind: Service\nmetadata: {name: kept, annotations: {" + preventDelete +
		"}}\nspec: {ports: [{port: 80}]}")
	s.refused(s.patch("service/kept", madeUpOwner, "--subresource=status"), "metadata.ownerReferences")

	s.send(configMap("plain", locked, "key: new"), "replace --force").Succeeds(t)
	s.kubectl("annotate --overwrite configmap/kept belay.dev/create-only=false").Succeeds(t)
	s.kubectl("delete configmap/kept").Succeeds(t)
}

func TestPreventDeleteFollowsTheIdentityOptionsAndStopsNoEviction(t *testing.T) {
	s := newFixture(t)
	editor := s.grant("editor", "edit")
	s.create(pod("a", preventDelete), configMap("b", preventDelete+"belay.dev/unlocked-for: editor", ""))
	s.kubectl("delete configmap/b", editor).Succeeds(t)
	s.refused(s.kubectl("delete pod/a", editor))
	e2e.Must(t, cluster.Clientset.PolicyV1().Evictions(s.name).Evict(t.Context(), &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Name: "a", Namespace: s.name},
	}))
	s.awaitGone("pod/a")
}

func TestFinalizersAndOwnersChangeButATerminatingObjectStaysLocked(t *testing.T) {
	s := newFixture(t)
	s.create(configMap("a", locked, "key: old"), configMap("owner", "", ""))
	s.patch("configmap/a", `{"metadata": {"finalizers": ["example.com/hold"],
		"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "`+
		s.get("configmap/owner", ".metadata.uid")+`"}]}}`).Succeeds(t)
	s.kubectl("delete --wait=false configmap/a").Succeeds(t)
	s.refused(s.patch("configmap/a", `{"data": {"key": "new"}}`), "data.key")
	s.patch("configmap/a", `{"metadata": {"finalizers": null}}`).Succeeds(t)
	s.awaitGone("configmap/a")
}

func TestAnObjectWhoseNamespaceIsGoneCanBeDeleted(t *testing.T) {
	s := newFixture(t)
	s.create("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, finalizers: [example.com/hold]}")
	s.kubectl("delete --wait=false namespace/" + s.name).Succeeds(t)
	// Clear the finalizers, as people do when a namespace is stuck in Terminating.
	s.send(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "`+s.name+`"}}`,
		"replace --raw /api/v1/namespaces/"+s.name+"/finalize").Succeeds(t)
	s.awaitGone("namespace/" + s.name)
	s.kubectl("delete --wait=false configmap/a").Succeeds(t)
}

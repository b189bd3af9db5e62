// Package manifests tests what the overlays, Components and examples build to.
package manifests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/test/e2e"
)

func build(t *testing.T, dir string) resmap.ResMap {
	t.Helper()
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	e2e.Must(t, err)
	return objects
}

// ofKind decodes the objects whose kind ends in the suffix.
func ofKind[T any](t *testing.T, objects resmap.ResMap, suffix string) []T {
	t.Helper()
	var found []T
	for _, object := range objects.Resources() {
		if strings.HasSuffix(object.GetKind(), suffix) {
			var typed T
			e2e.Must(t, yaml.UnmarshalStrict([]byte(object.MustYaml()), &typed))
			found = append(found, typed)
		}
	}
	if len(found) == 0 {
		t.Fatalf("there is no %s", suffix)
	}
	return found
}

// forEveryInstall checks each overlay alone, with each Component and with all of them, and the examples of patches.
func forEveryInstall(t *testing.T, check func(t *testing.T, objects resmap.ResMap)) {
	entries, err := os.ReadDir(e2e.Overlay("components"))
	e2e.Must(t, err)
	var all []string
	choices := [][]string{nil}
	for _, entry := range entries {
		all, choices = append(all, entry.Name()), append(choices, []string{entry.Name()})
	}
	for _, overlay := range []string{"standalone", "cert-manager"} {
		for _, components := range append(choices, all) {
			t.Run(strings.Join(append([]string{overlay}, components...), "+"), func(t *testing.T) {
				check(t, build(t, e2e.Kustomization(t, overlay, components...)))
			})
		}
	}
	for _, example := range []string{"exempt-identities", "list-api-groups", "narrow-locks"} {
		t.Run(example, func(t *testing.T) { check(t, build(t, filepath.Join(e2e.Root(), "examples", example))) })
	}
}

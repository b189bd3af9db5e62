package released

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/belay-k8s/belay/test/e2e"
)

// CRDs are a source's CustomResourceDefinitions, by kind.
type CRDs map[string]*apiextensionsv1.CustomResourceDefinition

// ReadCRDs reads config/crd.
func ReadCRDs(t testing.TB, source e2e.Source) CRDs {
	t.Helper()
	files, err := filepath.Glob(source.Path("config/crd/*.yaml"))
	e2e.Must(t, err)
	crds := CRDs{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		e2e.Must(t, err)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		e2e.Must(t, yaml.Unmarshal(text, crd))
		if crd.Kind == "CustomResourceDefinition" {
			crds[crd.Spec.Names.Kind] = crd
		}
	}
	if len(crds) == 0 {
		t.Fatalf("%s has no CRDs", source.Path("config/crd"))
	}
	return crds
}

// CRDChanges is how the CRDs differ from those of the release.
type CRDChanges struct {
	// Gained names each new kind ("Generator"), field ("Policy.spec.lookups[*].index") and enum value
	// ("Policy.spec.failurePolicy=Retry"). The fields within a new kind or field are not named.
	Gained []string
	// Incompatible says what has gone or is stricter.
	Incompatible []string
}

// CompareCRDs returns what has changed from the released CRDs to the current ones.
func CompareCRDs(released, current CRDs) CRDChanges {
	var changes CRDChanges
	for _, kind := range slices.Sorted(maps.Keys(released)) {
		if current[kind] == nil {
			changes.incompatible(kind, "the kind is gone")
			continue
		}
		changes.compareCRD(kind, released[kind].Spec, current[kind].Spec)
	}
	for kind := range current {
		if released[kind] == nil {
			changes.Gained = append(changes.Gained, kind)
		}
	}
	slices.Sort(changes.Gained)
	changes.Gained = slices.Compact(changes.Gained)
	return changes
}

func (c *CRDChanges) incompatible(path, format string, args ...any) {
	c.Incompatible = append(c.Incompatible, path+": "+fmt.Sprintf(format, args...))
}

func (c *CRDChanges) compareCRD(kind string, old, current apiextensionsv1.CustomResourceDefinitionSpec) {
	if old.Group != current.Group || old.Scope != current.Scope || old.Names.Plural != current.Names.Plural ||
		old.Names.Singular != current.Names.Singular || old.Names.ListKind != current.Names.ListKind {
		c.incompatible(kind, "the group, the scope or a name has changed")
	}
	for _, name := range missing(old.Names.ShortNames, current.Names.ShortNames) {
		c.incompatible(kind, "the short name %s is gone", name)
	}
	for _, name := range missing(old.Names.Categories, current.Names.Categories) {
		c.incompatible(kind, "the category %s is gone", name)
	}
	versions := map[string]apiextensionsv1.CustomResourceDefinitionVersion{}
	for _, version := range current.Versions {
		versions[version.Name] = version
	}
	for _, version := range old.Versions {
		if version.Served && !versions[version.Name].Served {
			c.incompatible(kind, "the version %s is gone", version.Name)
		} else if version.Served {
			c.compareVersion(kind, version, versions[version.Name])
		}
	}
}

func (c *CRDChanges) compareVersion(kind string, old, current apiextensionsv1.CustomResourceDefinitionVersion) {
	// After a rollback, the released CRD could not read what was stored in another version.
	if old.Storage != current.Storage {
		c.incompatible(kind, "the storage version has changed")
	}
	if !reflect.DeepEqual(old.Subresources, current.Subresources) {
		c.incompatible(kind, "the subresources have changed")
	}
	for _, column := range missing(columns(old), columns(current)) {
		c.incompatible(kind, "the printer column %s is gone or changed", column.Name)
	}
	for _, field := range missing(old.SelectableFields, current.SelectableFields) {
		c.incompatible(kind, "the selectable field %s is gone", field.JSONPath)
	}
	c.compareSchema(kind, *old.Schema.OpenAPIV3Schema, *current.Schema.OpenAPIV3Schema)
}

// columns returns the printer columns without their descriptions, which may change.
func columns(version apiextensionsv1.CustomResourceDefinitionVersion) []apiextensionsv1.CustomResourceColumnDefinition {
	columns := slices.Clone(version.AdditionalPrinterColumns)
	for i := range columns {
		columns[i].Description = ""
	}
	return columns
}

// missing returns the items of want that are not in have.
func missing[T comparable](want, have []T) []T {
	return slices.DeleteFunc(slices.Clone(want), func(item T) bool { return slices.Contains(have, item) })
}

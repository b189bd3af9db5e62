package clusterdata

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/openapi"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// schemaLifetime is how long a schema is used before its hash is checked again. The API server
	// gives its own mutating policies the same 5 s.
	schemaLifetime = 5 * time.Second
	schemaTimeout  = 5 * time.Second
)

// Schemas gives ApplyConfiguration the cluster's own schemas. It fetches a group and version when a
// mutation first needs it, and asks nothing of the API server while none does.
type Schemas struct {
	client   openapi.ClientWithContext
	versions sync.Map // schema.GroupVersion to *versionSchema
}

type versionSchema struct {
	mu        sync.Mutex
	converter managedfields.TypeConverter
	url       string // holds the schema's hash
	checked   time.Time
}

// NewSchemas returns an empty cache.
func NewSchemas(clients Clients) *Schemas {
	return &Schemas{client: openapi.NewClientWithContext(clients.Discovery.RESTClient())}
}

// GetTypeConverter returns nil if the cluster publishes no schema for the kind's group and version.
func (s *Schemas) GetTypeConverter(kind schema.GroupVersionKind) managedfields.TypeConverter {
	entry, _ := s.versions.LoadOrStore(kind.GroupVersion(), &versionSchema{})
	version := entry.(*versionSchema)
	asked := time.Now()

	version.mu.Lock()
	defer version.mu.Unlock()
	checkedMeanwhile := version.checked.After(asked)
	if !checkedMeanwhile && (asked.Sub(version.checked) > schemaLifetime || !version.knows(kind)) {
		if err := version.refresh(s.client, kind.GroupVersion()); err != nil {
			log.Log.Error(err, "cannot load a schema", "apiVersion", kind.GroupVersion().String())
		}
		version.checked = time.Now()
	}
	return version.converter
}

func (v *versionSchema) knows(kind schema.GroupVersionKind) bool {
	if v.converter == nil {
		return false
	}
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(kind)
	_, err := v.converter.ObjectToTyped(empty)
	return err == nil
}

func (v *versionSchema) refresh(client openapi.ClientWithContext, version schema.GroupVersion) error {
	ctx, cancel := context.WithTimeout(context.Background(), schemaTimeout)
	defer cancel()
	published, err := client.PathsWithContext(ctx)
	if err != nil {
		return err
	}
	location := path.Join("apis", version.String())
	if version.Group == "" {
		location = path.Join("api", version.Version)
	}
	document, ok := published[location]
	if !ok {
		return fmt.Errorf("the API server does not publish /openapi/v3/%s", location)
	}
	if document.ServerRelativeURL() == v.url {
		return nil
	}
	data, err := document.SchemaWithContext(ctx, runtime.ContentTypeJSON)
	if err != nil {
		return err
	}
	// Most of a document describes routes, which are not worth decoding.
	var decoded struct {
		Components struct {
			Schemas map[string]*spec.Schema `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	converter, err := managedfields.NewTypeConverter(decoded.Components.Schemas, false)
	if err != nil {
		return err
	}
	v.converter = converter
	v.url = document.ServerRelativeURL()
	return nil
}

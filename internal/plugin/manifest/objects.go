package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// ServerSetMetadata are the fields of metadata that an exported object carries and a manifest must not.
var ServerSetMetadata = []string{
	"uid", "resourceVersion", "managedFields", "creationTimestamp", "generation", "selfLink",
}

// WithoutServerSetMetadata returns a copy of an object whose top level and metadata may be changed.
func WithoutServerSetMetadata(object map[string]any) map[string]any {
	if metadata, ok := object["metadata"].(map[string]any); ok {
		return jsonvalue.With(object, jsonvalue.Without(metadata, ServerSetMetadata...), "metadata")
	}
	return maps.Clone(object)
}

// objectsOf returns the object that a document is, or the objects that it lists.
func objectsOf(doc Document, n node) ([]Document, error) {
	items, isList := itemsOf(doc.Value)
	if !isList {
		if err := checkIdentity(doc.Value); err != nil {
			return nil, &Error{File: doc.File, Line: doc.Line, Err: err}
		}
		return []Document{doc}, nil
	}
	var objects []Document
	nodes := itemNodes(n)
	for i, value := range items {
		item := doc
		item.Value = value
		item.path = append(slices.Clone(doc.path), i)
		itemNode := n
		if i < len(nodes) {
			itemNode = nodes[i]
			item.Line = doc.chunk.lineOf(itemNode.Line)
		}
		if value == nil {
			continue
		}
		opened, err := objectsOf(item, itemNode)
		if err != nil {
			return nil, err
		}
		objects = append(objects, opened...)
	}
	return objects, nil
}

// itemsOf returns the items of a List, of a typed list such as PodList, or of a bare array.
func itemsOf(value any) ([]any, bool) {
	if items, ok := value.([]any); ok {
		return items, true
	}
	list, _ := value.(map[string]any)
	itemKind, named := strings.CutSuffix(jsonvalue.At[string](list, "kind"), "List")
	items, hasItems := list["items"].([]any)
	// A custom kind's name may end in List, as AccessList does. Such an object has a name, and a list has none.
	metadata, _ := list["metadata"].(map[string]any)
	if !named || itemKind != "" && (metadata["name"] != nil || metadata["generateName"] != nil) {
		return nil, false
	}
	if field, declared := list["items"]; !hasItems && (field != nil || !declared) {
		return nil, false
	}
	for _, item := range items {
		// The API server leaves the type out of a typed list's items.
		if item, ok := item.(map[string]any); ok && itemKind != "" && item["kind"] == nil && item["apiVersion"] == nil {
			item["kind"], item["apiVersion"] = itemKind, list["apiVersion"]
		}
	}
	return items, true
}

func itemNodes(list node) []node {
	list = unalias(list)
	if list.Kind == yaml.SequenceNode {
		return list.Content
	}
	if i := fieldIndex(list, "items"); i >= 0 {
		return unalias(list.Content[i+1]).Content
	}
	return nil
}

func unalias(n node) node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// checkIdentity refuses what cannot be addressed on an API server.
func checkIdentity(value any) error {
	object, ok := value.(map[string]any)
	if !ok {
		return errors.New("this is not a Kubernetes object: expected a mapping with apiVersion, kind and metadata")
	}
	for _, field := range []string{"apiVersion", "kind"} {
		if text, _ := object[field].(string); text == "" {
			return fmt.Errorf("this is not a Kubernetes object: it has no %s", field)
		}
	}
	version, err := schema.ParseGroupVersion(object["apiVersion"].(string))
	if err != nil || version.Version == "" {
		return fmt.Errorf("apiVersion %q is neither VERSION nor GROUP/VERSION", object["apiVersion"])
	}
	if version.Group == "kustomize.config.k8s.io" {
		return errors.New("this is a kustomization: build its folder with -k")
	}
	metadata, _ := object["metadata"].(map[string]any)
	named := false
	for _, field := range []string{"name", "generateName", "namespace"} {
		text, isText := metadata[field].(string)
		if !isText && metadata[field] != nil {
			return fmt.Errorf("metadata.%s is not text: put it in quotes", field)
		}
		named = named || text != "" && field != "namespace"
	}
	if !named {
		return fmt.Errorf("this object of kind %q has neither metadata.name nor metadata.generateName", object["kind"])
	}
	return nil
}

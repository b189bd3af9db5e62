package lock

import (
	"reflect"
	"testing"
)

func TestSelectKeepsWhatThePathsLeadTo(t *testing.T) {
	whole := object(t, `{kind: Pod, metadata: {labels: {a.b/c: d, e: f}},
  spec: {node: one, containers: [{name: app, image: i, env: [{name: A}]}, {name: other, args: [x]}]}}`)
	for text, want := range map[string]string{
		"kind, spec.node":                 `{kind: Pod, spec: {node: one}}`,
		"metadata.labels['a.b/c']":        `{metadata: {labels: {a.b/c: d}}}`,
		"metadata.*":                      `{metadata: {labels: {a.b/c: d, e: f}}}`,
		"spec.containers[*].image":        `{spec: {containers: [{image: i}, {}]}}`,
		"spec.containers[name=app].image": `{spec: {containers: [{name: app, image: i}]}}`,
		"spec.containers[1]":              `{spec: {containers: [{name: other, args: [x]}]}}`,
		"status.phase, spec.node.deeper":  `{spec: {}}`,
	} {
		if got := Select(whole, paths(t, text)); !reflect.DeepEqual(got, object(t, want)) {
			t.Errorf("%s: got %v, want %s", text, got, want)
		}
	}
}

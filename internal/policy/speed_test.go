package policy_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/belay-k8s/belay/internal/policy"
)

// BenchmarkPod is the engine's share of what "make bench" measures, for profiling.
func BenchmarkPod(b *testing.B) {
	const folder = "../../../shared/bench"
	text, err := os.ReadFile(filepath.Join(folder, "policies.yaml"))
	if err != nil {
		b.Skip("the reference reviews are not beside the checkout")
	}
	var specs []string
	for _, object := range documents(b, string(text)) {
		specs = append(specs, string(must(json.Marshal(object["spec"]))))
	}
	validating := setOf(b, specs...)
	mutating := setOf(b,
		on("pods")+patches("Object{metadata: Object.metadata{labels: {'a': 'b'}}}"),
		on("pods")+patches("Object{spec: Object.spec{containers: object.spec.containers.map(c, "+
			"Object.spec.containers{name: c.name, image: 'm/' + c.image})}}"),
		on("pods")+
			patches("Object{spec: Object.spec{initContainers: [Object.spec.initContainers{name: 'i', image: 'i'}]}}"),
		on("pods")+patches("[JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {'a': 'b'}}]"),
		on("pods")+patches("[JSONPatch{op: 'add', path: '/spec/containers/0/env/-', value: {'name': 'A'}}]"))
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "pod-allow.json"))), &review); err != nil {
		b.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(b.Context(), time.Hour)
	defer cancel()
	cluster := clusterOf()
	builtInConverter()

	b.Run("20 validations", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if verdict := must(validating.Validate(ctx, policy.NewRequest(review.Request),
				cluster)); verdict.Denied() || len(verdict.Results) != len(specs) {
				b.Fatal(allText(verdict))
			}
		}
	})
	b.Run("5 mutations", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if mutation := must(mutating.Mutate(ctx, policy.NewRequest(review.Request), cluster)); mutation.Denied() ||
				mutation.Patch == nil {
				b.Fatal(allText(mutation.Verdict))
			}
		}
	})
}

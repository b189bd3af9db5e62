package policies

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/test/e2e"
)

// A reply is what the API server said to one request.
type reply struct {
	t        *testing.T
	object   *unstructured.Unstructured
	err      error
	warnings []string
}

type replyKey struct{}

type warningCollector struct{}

func (warningCollector) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if r, ok := ctx.Value(replyKey{}).(*reply); ok {
		r.warnings = append(r.warnings, text)
	}
}

func (s fixture) send(object *unstructured.Unstructured, call func(context.Context, client.Object) error) reply {
	r := &reply{t: s.T, object: object.DeepCopy()}
	r.err = call(context.WithValue(s.Context(), replyKey{}, r), r.object)
	return *r
}

// dryRun returns the fixture with a client that stores nothing.
func (s fixture) dryRun() fixture {
	s.client = client.NewDryRunClient(s.client)
	return s
}

func (s fixture) create(text string) reply {
	s.Helper()
	return s.submit(s.object(text))
}

func (s fixture) submit(object *unstructured.Unstructured) reply {
	return s.send(object, func(ctx context.Context, object client.Object) error { return s.client.Create(ctx, object) })
}

// given creates an object that must be allowed.
func (s fixture) given(text string) *unstructured.Unstructured {
	s.Helper()
	return s.create(text).allowed().object
}

// patch sends a merge patch that is written in YAML.
func (s fixture) patch(object *unstructured.Unstructured, patch string) reply {
	s.Helper()
	return s.send(object, func(ctx context.Context, object client.Object) error {
		return s.client.Patch(ctx, object, s.mergePatch(patch))
	})
}

func (s fixture) patchSubresource(object *unstructured.Unstructured, subresource, patch string) reply {
	s.Helper()
	return s.send(object, func(ctx context.Context, object client.Object) error {
		return s.client.SubResource(subresource).Patch(ctx, object, s.mergePatch(patch))
	})
}

func (s fixture) mergePatch(patch string) client.Patch {
	s.Helper()
	data, err := json.Marshal(s.decode(patch))
	e2e.Must(s, err)
	return client.RawPatch(types.MergePatchType, data)
}

func (s fixture) get(object *unstructured.Unstructured) *unstructured.Unstructured {
	s.Helper()
	return s.send(object, func(ctx context.Context, object client.Object) error {
		return s.client.Get(ctx, client.ObjectKeyFromObject(object), object)
	}).allowed().object
}

func (s fixture) delete(object *unstructured.Unstructured) reply {
	return s.send(object, func(ctx context.Context, object client.Object) error { return s.client.Delete(ctx, object) })
}

func (s fixture) convert(from, to any) {
	s.Helper()
	data, err := json.Marshal(from)
	e2e.Must(s, errors.Join(err, json.Unmarshal(data, to)))
}

// eventuallyDenied retries until the request is denied, for changes that no status condition reports.
func (s fixture) eventuallyDenied(object string, texts ...string) {
	s.Helper()
	e2e.Eventually(s, "the object is denied", func() error { return s.dryRun().create(object).denial(texts...) })
}

func (s fixture) eventuallyAllowed(object string) {
	s.Helper()
	e2e.Eventually(s, "the object is allowed", func() error { return s.dryRun().create(object).err })
}

func (r reply) allowed() reply {
	r.t.Helper()
	if r.err != nil {
		r.t.Fatalf("%s %s was refused: %v", r.object.GetKind(), r.object.GetName(), r.err)
	}
	return r
}

// denial is nil if Belay refused the request with a 403 that has all the texts.
func (r reply) denial(texts ...string) error {
	if !apierrors.IsForbidden(r.err) {
		//nolint:errorlint // It may be nil.
		return fmt.Errorf("want a 403 for %s %s, got %v", r.object.GetKind(), r.object.GetName(), r.err)
	}
	return containsAll(r.err.Error(), append(texts, `belay.dev" denied the request`)...)
}

func (r reply) denied(texts ...string) reply {
	r.t.Helper()
	e2e.Must(r.t, r.denial(texts...))
	return r
}

// failed checks for any error with the texts, whoever gave it.
func (r reply) failed(texts ...string) {
	r.t.Helper()
	if r.err == nil {
		r.t.Fatalf("%s %s was allowed, want an error with %q", r.object.GetKind(), r.object.GetName(), texts)
	}
	e2e.Must(r.t, containsAll(r.err.Error(), texts...))
}

func (r reply) warned(texts ...string) {
	r.t.Helper()
	e2e.Must(r.t, containsAll(strings.Join(r.allowed().warnings, "\n"), texts...))
}

func (r reply) silent() {
	r.t.Helper()
	if len(r.allowed().warnings) > 0 {
		r.t.Fatalf("want no warning, got %q", r.warnings)
	}
}

// has checks a field of the returned object. A nil want stands for no such field.
func (r reply) has(want any, path ...string) reply {
	r.t.Helper()
	if got, _, _ := unstructured.NestedFieldNoCopy(r.allowed().object.Object, path...); got != want {
		r.t.Fatalf("%s is %#v, want %#v", strings.Join(path, "."), got, want)
	}
	return r
}

func containsAll(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in: %s", part, text)
		}
	}
	return nil
}

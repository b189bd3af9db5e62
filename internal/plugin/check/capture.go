package check

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/capture/changes"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/memo"
	"github.com/belay-k8s/belay/internal/plugin/simulate/crdschema"
	"github.com/belay-k8s/belay/internal/policy/defaults"
)

// Captured is what admission would make of one object.
type Captured struct {
	bundle.Result
	Changes []Change `json:"changes"`
	// Manifest is the object's YAML with the changes to the fields that it declares.
	// It holds a Secret's values, and is nil unless the object was accepted.
	Manifest []byte `json:"-"`
}

// Change is one field that admission adds (From is nil), removes (To is nil) or changes.
// A Secret's values are masked.
type Change struct {
	// Path is written as in spec.containers[name=app].image.
	Path string `json:"path"`
	From any    `json:"from"`
	To   any    `json:"to"`
}

// Capture returns what admission would change in each object, in their order, apart
// from defaults and generated values. An object that exists is captured as the update
// that it would be. It writes nothing. The error is an *InputError, or that of ctx.
func (c *Client) Capture(ctx context.Context, objects []bundle.Object) ([]Captured, error) {
	p, err := c.plan(ctx, objects)
	if err != nil {
		return nil, err
	}
	captured := make([]Captured, len(objects))
	index := map[*item]int{}
	for i, it := range p.items {
		index[it], captured[i].Changes = i, []Change{}
	}
	capture := &capturer{checker: &checker{Client: c, plan: p, conflicts: forceConflicts}}
	capture.accepted = func(ctx context.Context, it *item, h *hearing) {
		if err := capture.capture(ctx, objects[index[it]], it, h, &captured[index[it]]); err != nil {
			it.conclude(bundle.Errored, bundle.ByNone, err)
		}
	}
	if err := capture.run(ctx); err != nil {
		return nil, err
	}
	for i, it := range p.items {
		if captured[i].Result = it.result; failed(it) {
			captured[i].Manifest = nil
		}
	}
	return captured, nil
}

type capturer struct {
	*checker
	installed memo.Map[kube.Ref, *crdschema.Schema]
}

func (c *capturer) capture(ctx context.Context, original bundle.Object, it *item, h *hearing, into *Captured) (err error) {
	s := submission{item: it, ref: it.ref, object: it.content()}
	if h.admitted == nil && h.by != bundle.ByLocal {
		return errors.New("the server accepts it in a stand-in namespace, but would not show what it makes of it there")
	}
	run := changes.DryRun{Defaulted: c.defaulted(ctx, s), Stored: h.stored, Admitted: h.proposed(s)}
	run.Sent = changes.FieldsOf(run.Admitted, c.options.FieldManager)
	tree := bundle.TreeOf(original)
	found := changes.Find(run, tree)
	if h.sent.object != nil && slices.ContainsFunc(found, func(c changes.Change) bool { return c.From == nil }) {
		run.Sent = run.Sent.Union(c.defaultedFields(ctx, h))
		tree = bundle.TreeOf(original)
		found = changes.Find(run, tree)
	}
	for _, change := range found {
		into.Changes = append(into.Changes, Change(change))
	}
	into.Manifest, err = tree.YAML()
	return err
}

// defaultedFields asks which fields are defaults. An apply's managedFields do not
// have them, but those of a plain create or patch do.
func (c *capturer) defaultedFields(ctx context.Context, h *hearing) changes.Fields {
	probe := kube.Write{Manager: c.options.FieldManager + "-capture", DryRun: true}
	ref, object := h.sent.ref, h.sent.object
	if !h.existed {
		answer, _ := c.api.Create(ctx, ref, object, probe)
		return changes.FieldsOf(answer.Object, probe.Manager)
	}
	answer, err := c.api.Patch(ctx, ref, types.StrategicMergePatchType, object, probe)
	if apierrors.IsUnsupportedMediaType(err) {
		answer, _ = c.api.Patch(ctx, ref, types.MergePatchType, object, probe)
	}
	return changes.FieldsOf(answer.Object, probe.Manager)
}

// defaulted also knows the defaults of an installed CRD, if the user may read it.
// Without them, a default that admission overwrites is missed.
func (c *capturer) defaulted(ctx context.Context, s submission) map[string]any {
	if s.item.definition != nil || defaults.Covers(s.item.GroupVersionKind().GroupKind()) {
		return s.defaulted()
	}
	schema, _ := c.installed.Get(kube.Ref{Resource: s.ref.Resource}, func() (*crdschema.Schema, error) {
		object, err := c.api.Get(ctx, kube.Ref{Resource: crdsResource, Name: s.ref.Resource.GroupResource().String()})
		if object == nil {
			return nil, err
		}
		crd, err := crdschema.Parse(object)
		if err != nil {
			return nil, err
		}
		return crdschema.Compile(crd, s.ref.Resource.Version)
	})
	if schema == nil {
		return s.defaulted()
	}
	object, _ := schema.Default(s.object)
	return object
}

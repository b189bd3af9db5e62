// Package capture shows what admission would change in a bundle's objects. It runs the check, and compares each
// object that is accepted with its manifest.
package capture

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/capture/changes"
	"github.com/belay-k8s/belay/internal/plugin/check"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/policy/defaults"
)

// Captured is what admission would make of one object. pkg/bundle exports this type.
type Captured struct {
	bundle.Result
	Changes []changes.Change `json:"changes"`
	// PodChanges are those to a workload's Pods, which come on top of any to its template.
	PodChanges []changes.Change `json:"podChanges,omitempty"`
	// Manifest is the object's YAML with the changes to the fields that it declares.
	// It holds a Secret's values, and is nil unless the object was accepted.
	Manifest []byte `json:"-"`
}

// Run returns what admission would change in each object, in their order. The error is a *bundle.InputError, or
// that of ctx.
func Run(ctx context.Context, p *plan.Plan) ([]Captured, error) {
	captured := make([]Captured, len(p.Items))
	byItem := map[*plan.Item]*Captured{}
	for i, it := range p.Items {
		captured[i].Changes = []changes.Change{}
		byItem[it] = &captured[i]
	}
	err := check.ForCapture(ctx, p, func(it *plan.Item, accepted check.Accepted) {
		if err := capture(ctx, p, it, accepted, byItem[it]); err != nil {
			it.SetOutcome(bundle.Errored, bundle.ByNone, err)
		}
	})
	if err != nil {
		return nil, err
	}
	for it, into := range byItem {
		into.Result = it.Result
		if it.Failed() {
			into.Manifest = nil
		}
	}
	return captured, nil
}

// Results returns the Result of each object.
func Results(captured []Captured) []bundle.Result {
	results := make([]bundle.Result, len(captured))
	for i, c := range captured {
		results[i] = c.Result
	}
	return results
}

func capture(ctx context.Context, p *plan.Plan, it *plan.Item, accepted check.Accepted, into *Captured) (err error) {
	if accepted.Admitted == nil {
		return errors.New("the server accepts it in a stand-in namespace, but would not show what it makes of it there")
	}
	defaulted, err := p.Schemas.Default(ctx, it.Object)
	if err != nil {
		return err
	}
	if pod := accepted.Pod; pod != nil && pod.Admitted != nil {
		// The Pod's dry run was a create, so its managedFields have the defaults.
		into.PodChanges = changes.Find(changes.DryRun{
			Defaulted: defaults.Apply(pod.Declared), Admitted: pod.Admitted,
			Sent: changes.FieldsOf(pod.Admitted, p.Options.FieldManager),
		}, manifest.TreeOf(manifest.Document{}, pod.Declared))
	}
	run := changes.DryRun{Defaulted: defaulted, Stored: accepted.Stored, Admitted: accepted.Admitted}
	run.Sent = changes.FieldsOf(run.Admitted, p.Options.FieldManager)
	tree := bundle.TreeOf(it.Original)
	found := changes.Find(run, tree)
	// An added field may be a default that we do not know. Only then is another dry run worth its time.
	if accepted.Sent != nil && slices.ContainsFunc(found, func(c changes.Change) bool { return c.From == nil }) {
		run.Sent = run.Sent.Union(defaultedFields(ctx, p, it, accepted))
		tree = bundle.TreeOf(it.Original)
		found = changes.Find(run, tree)
	}
	into.Changes = append(into.Changes, found...)
	into.Manifest, err = tree.YAML()
	return err
}

// defaultedFields returns the fields that the manifest sets, together with their defaults. The managedFields of an
// apply leave defaults out, so it dry-runs a plain create or patch, whose managedFields have them.
func defaultedFields(ctx context.Context, p *plan.Plan, it *plan.Item, accepted check.Accepted) *fieldpath.Set {
	probe := kube.Write{Manager: p.Options.FieldManager + "-capture", DryRun: true}
	if it.Absent || it.New {
		answer, _ := p.API.Create(ctx, accepted.SentTo, accepted.Sent, probe)
		return changes.FieldsOf(answer.Object, probe.Manager)
	}
	answer, err := p.API.Patch(ctx, accepted.SentTo, types.StrategicMergePatchType, accepted.Sent, probe)
	if apierrors.IsUnsupportedMediaType(err) {
		answer, _ = p.API.Patch(ctx, accepted.SentTo, types.MergePatchType, accepted.Sent, probe)
	}
	return changes.FieldsOf(answer.Object, probe.Manager)
}

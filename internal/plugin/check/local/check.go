// Package local checks a bundle in process, for those who cannot dry-run it: with a token that may
// only read, or with no cluster.
package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// Options are the options of Check.
type Options struct {
	// Namespace is for namespaced objects that name none.
	Namespace string
	// Live is set if the Judge reads a cluster. Only then is an object that it does not find known to be missing.
	Live bool
	// SkipCreateOnly skips what apply skips.
	SkipCreateOnly bool
	// AllowUnseen passes, with a warning, an object of which some part could not be checked.
	AllowUnseen bool
	// Progress, if set, may be called by several goroutines at once.
	Progress func(step string, done, total int)
}

// Overlay returns the objects that a Judge for the bundle lays over the cluster. It leaves out the policies that the
// cluster would refuse, since they would never be in force.
func Overlay(objects []bundle.Object) []map[string]any {
	var overlay []map[string]any
	for _, object := range objects {
		if _, err := simulate.Vet(object.Object); err == nil {
			overlay = append(overlay, manifest.WithoutServerSetMetadata(object.Object))
		}
	}
	return overlay
}

type checker struct {
	Options
	judge *simulate.Judge
	// declared is where each object of the bundle is.
	declared map[bundle.Identity]bundle.Source
	// unreadablePolicies says which of Belay's resources the user may not read. It holds for every object.
	unreadablePolicies []string
}

// Check returns a verdict on each object, in their order. The error is a *bundle.InputError, or that of ctx.
func Check(ctx context.Context, j *simulate.Judge, objects []bundle.Object, options Options) ([]bundle.Result, error) {
	c := &checker{Options: options, judge: j, declared: map[bundle.Identity]bundle.Source{}}
	for _, what := range j.Unseen() {
		if strings.HasSuffix(what, "."+v1alpha1.GroupVersion.Group) {
			c.unreadablePolicies = append(c.unreadablePolicies, "you may not read "+what)
		}
	}
	results := make([]bundle.Result, len(objects))
	items := make([]*item, len(objects))
	for i, object := range objects {
		results[i] = object.Result()
		items[i] = c.resolve(ctx, object, &results[i])
		id := bundle.Identity{
			Kind: object.GroupVersionKind().GroupKind(), Namespace: results[i].Namespace, Name: object.GetName(),
		}
		if first, twice := c.declared[id]; twice && id.Name != "" {
			return nil, &bundle.InputError{
				Source: object.Source,
				Err:    fmt.Errorf("%s %s is declared twice: first at %s", id.Kind.Kind, id.Name, first),
			}
		}
		c.declared[id] = object.Source
	}

	var done atomic.Int64
	plan.ForEach(ctx, items, func(it *item) {
		if it.declared != nil {
			c.check(ctx, it)
		}
		it.redact()
		*it = item{} // frees the stored object
		if c.Progress != nil {
			c.Progress("checking", int(done.Add(1)), len(results))
		}
	})
	return results, ctx.Err()
}

// resolve finds an object's resource and namespace. If that fails, the item has its result and no declared object.
func (c *checker) resolve(ctx context.Context, object bundle.Object, result *bundle.Result) *item {
	it := &item{result: result}
	kind, known, err := c.judge.Kind(ctx, object.GroupVersionKind())
	switch {
	case err != nil:
		it.setOutcome(bundle.Errored, bundle.ByNone, err)
	case !known:
		it.setOutcome(bundle.UnknownKind, bundle.ByNone, &bundle.UnknownKindError{
			Kind: object.GroupVersionKind(), Nearest: simulate.NearestKind(object.GroupVersionKind()),
		})
	default:
		it.kind = kind
		it.declared = kind.Place(manifest.WithoutServerSetMetadata(object.Object), c.Namespace)
		it.result.Namespace = jsonvalue.At[string](it.declared, "metadata", "namespace")
	}
	return it
}

func (c *checker) check(ctx context.Context, it *item) {
	outcome, err := c.verdict(ctx, it)
	it.unchecked = append(it.unchecked, c.unreadablePolicies...)
	switch {
	case outcome == bundle.Errored:
		it.setOutcome(outcome, bundle.ByNone, err)
	case outcome.OK() && len(it.unchecked) > 0 && !c.AllowUnseen:
		outcome = bundle.Errored
		if c.Live {
			outcome = bundle.Forbidden
		}
		it.setOutcome(outcome, bundle.ByNone, fmt.Errorf("not fully checked: %s. With --allow-unseen this is a warning",
			strings.Join(it.unchecked, "; ")))
	default:
		it.setOutcome(outcome, bundle.ByLocal, err)
		for _, cause := range it.unchecked {
			it.warn("not checked: " + cause)
		}
	}
}

func (c *checker) verdict(ctx context.Context, it *item) (bundle.Outcome, error) {
	kind := schema.FromAPIVersionAndKind(it.result.APIVersion, it.result.Kind)
	if err := c.judge.Faults(ctx, it.declared); err != nil {
		return bundle.Invalid, err
	}
	if err := validateMetadata(it.declared, it.kind); err != nil {
		return bundle.Invalid, err
	}
	if outcome, err := c.requireNamespace(ctx, it.result.Namespace); err != nil {
		return outcome, err
	}
	var err error
	it.stored, err = c.judge.Stored(ctx, kind, it.result.Namespace,
		jsonvalue.At[string](it.declared, "metadata", "name"))
	if errors.As(err, new(*simulate.UnseenError)) {
		it.unchecked = append(it.unchecked,
			err.Error()+", so it was judged as a new object and any lock on it is unknown")
	} else if err != nil {
		return bundle.Errored, err
	}
	if version := it.stored["apiVersion"]; it.stored != nil && version != it.result.APIVersion {
		it.unchecked = append(it.unchecked,
			fmt.Sprintf("it is stored as %v, which only an API server can convert, so it was judged as a new object",
				version))
		it.stored = nil
	}
	if c.SkipCreateOnly && it.stored != nil && lock.SkippedByAppliers(lock.Annotations(it.declared)) {
		return bundle.Skipped, &bundle.SkipError{Reason: bundle.SkipCreateOnly}
	}
	c.warnOfUnknownSchema(ctx, it, kind)

	object, old, err := c.judge.Apply(ctx, it.declared, it.stored)
	if err != nil {
		return bundle.Errored, err
	}
	decision, err := c.judge.Admit(ctx, simulate.Request{Resource: it.kind.Resource, Object: object, Old: old})
	if err != nil {
		return bundle.Errored, err
	}
	it.warn(decision.Warnings...)
	it.unchecked = append(it.unchecked, decision.Unchecked...)
	if err := c.judge.SchemaFaults(ctx, decision.Object, old); err != nil {
		return bundle.Invalid, err
	}
	refusals, err := c.podRefusals(ctx, it, decision)
	if decision.Denial != "" {
		refusals = slices.Insert(refusals, 0, decision.Denial)
	}
	switch {
	case len(refusals) > 0:
		return bundle.Denied, errors.New(strings.Join(refusals, "\n"))
	case err != nil:
		return bundle.Errored, err
	case old == nil:
		return bundle.Created, nil
	case len(lock.Lock{}.Changes(old, decision.Object)) == 0:
		return bundle.Unchanged, nil
	}
	return bundle.Configured, nil
}

func (c *checker) requireNamespace(ctx context.Context, name string) (bundle.Outcome, error) {
	if _, inBundle := c.declared[bundle.Identity{Kind: schema.GroupKind{Kind: "Namespace"}, Name: name}]; inBundle ||
		name == "" || !c.Live {
		return "", nil
	}
	namespace, err := c.judge.Namespace(ctx, name)
	switch {
	case errors.As(err, new(*simulate.UnseenError)):
	case err != nil:
		return bundle.Errored, err
	case namespace.UID == "":
		return bundle.Invalid, fmt.Errorf("neither the cluster nor the bundle has the namespace %s", name)
	}
	return "", nil
}

func (c *checker) warnOfUnknownSchema(ctx context.Context, it *item, kind schema.GroupVersionKind) {
	switch knowsDefaults, knowsFields := c.judge.Knows(ctx, kind); {
	case it.kind.Guessed:
		it.warn(fmt.Sprintf("no CRD for %s was given, so it was judged as the resource %s, without a schema or "+
			"defaults", kind.Kind, it.kind.Resource.GroupResource()))
	case !knowsFields:
		it.warn(fmt.Sprintf("the schema and defaults of %s are not known here, so it was judged as written", kind.Kind))
	case !knowsDefaults:
		it.warn(fmt.Sprintf("the defaults of %s are not known here, so it was judged as written", kind.Kind))
	}
}

// An item is an object on its way through the check.
type item struct {
	result   *bundle.Result
	kind     simulate.Kind
	declared map[string]any
	// stored is nil for an object that is new, or may not be read.
	stored map[string]any
	// unchecked says which parts of the check could not be run, and why.
	unchecked []string
}

func (it *item) setOutcome(outcome bundle.Outcome, by bundle.CheckedBy, err error) {
	it.result.Outcome = outcome
	it.result.CheckedBy = by
	it.result.Err = err
	if err != nil {
		it.result.Message = err.Error()
	}
}

func (it *item) warn(warnings ...string) {
	it.result.Warnings = append(it.result.Warnings, warnings...)
}

// redact masks a Secret's values in the result.
func (it *item) redact() {
	values := secrets.Of(it.declared, it.stored)
	it.result.Message = values.Redact(it.result.Message)
	for i, warning := range it.result.Warnings {
		it.result.Warnings[i] = values.Redact(warning)
	}
}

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

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/bundle"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

// Options are the options of Check.
type Options struct {
	// Namespace is for namespaced objects that name none.
	Namespace string
	// Live says that the Judge reads a cluster, where what is absent is known to be.
	Live bool
	// SkipCreateOnly skips what apply skips.
	SkipCreateOnly bool
	// AllowUnseen passes, with a warning, an object of which some part could not be checked.
	AllowUnseen bool
	// Progress, if set, may be called by several goroutines at once.
	Progress func(step string, done, total int)
}

// parallelism hides the latency of reading stored objects.
const parallelism = 16

// Overlay returns what a Judge for the bundle lays over the cluster. A policy that the cluster would refuse
// judges nothing.
func Overlay(objects []bundle.Object) []map[string]any {
	var overlay []map[string]any
	for _, object := range objects {
		if _, err := simulate.Vet(object.Object); err == nil {
			overlay = append(overlay, asSent(object.Object))
		}
	}
	return overlay
}

func asSent(object map[string]any) map[string]any {
	return jsonvalue.With(object, jsonvalue.Without(jsonvalue.At[map[string]any](object, "metadata"), manifest.ServerSetMetadata...), "metadata")
}

type checker struct {
	Options
	judge *simulate.Judge
	// declared is where each object of the bundle is.
	declared map[identity]bundle.Source
	// blind is set if the cluster's Policies may not be read.
	blind []string
}

type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// Check returns a verdict on each object, in their order. The error is a *bundle.InputError, or that of ctx.
func Check(ctx context.Context, j *simulate.Judge, objects []bundle.Object, options Options) ([]bundle.Result, error) {
	c := &checker{Options: options, judge: j, declared: map[identity]bundle.Source{}}
	for _, what := range j.Unseen() {
		if strings.HasSuffix(what, ".belay.dev") {
			c.blind = append(c.blind, "you may not read "+what)
		}
	}
	items := make([]*item, len(objects))
	for i, object := range objects {
		items[i] = c.place(ctx, object)
		id := identity{object.GroupVersionKind().GroupKind(), items[i].result.Namespace, object.GetName()}
		if first, twice := c.declared[id]; twice && id.name != "" {
			return nil, &bundle.InputError{Source: object.Source, Err: fmt.Errorf("%s %s is declared twice: first at %s", id.kind.Kind, id.name, first)}
		}
		c.declared[id] = object.Source
	}

	results := make([]bundle.Result, len(items))
	var done atomic.Int64
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, it := range items {
		group.Go(func() error {
			if it.declared != nil && ctx.Err() == nil {
				c.check(ctx, it)
			}
			results[i], items[i] = it.redacted(), nil
			if c.Progress != nil {
				c.Progress("checking", int(done.Add(1)), len(results))
			}
			return ctx.Err()
		})
	}
	return results, group.Wait()
}

// place returns an item with no declared object if it already has its verdict.
func (c *checker) place(ctx context.Context, object bundle.Object) *item {
	it := &item{result: object.Result()}
	kind, known, err := c.judge.Kind(ctx, object.GroupVersionKind())
	switch {
	case err != nil:
		it.conclude(bundle.Errored, bundle.ByNone, err)
	case !known:
		it.conclude(bundle.UnknownKind, bundle.ByNone, &bundle.UnknownKindError{Kind: object.GroupVersionKind(), Nearest: simulate.NearestKind(object.GroupVersionKind())})
	default:
		it.kind, it.declared = kind, kind.Place(asSent(object.Object), c.Namespace)
		it.result.Namespace = jsonvalue.At[string](it.declared, "metadata", "namespace")
	}
	return it
}

func (c *checker) check(ctx context.Context, it *item) {
	outcome, err := c.verdict(ctx, it)
	it.unchecked = append(it.unchecked, c.blind...)
	switch {
	case outcome == bundle.Errored:
		it.conclude(outcome, bundle.ByNone, err)
	case outcome.OK() && len(it.unchecked) > 0 && !c.AllowUnseen:
		if outcome = bundle.Errored; c.Live {
			outcome = bundle.Forbidden
		}
		it.conclude(outcome, bundle.ByNone, fmt.Errorf("not fully checked: %s. With --allow-unseen this is a warning", strings.Join(it.unchecked, "; ")))
	default:
		it.conclude(outcome, bundle.ByLocal, err)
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
	if err := metadataFaults(it.declared, it.kind); err != nil {
		return bundle.Invalid, err
	}
	if outcome, err := c.requireNamespace(ctx, it.result.Namespace); err != nil {
		return outcome, err
	}
	var err error
	it.stored, err = c.judge.Stored(ctx, kind, it.result.Namespace, jsonvalue.At[string](it.declared, "metadata", "name"))
	if errors.As(err, new(*simulate.UnseenError)) {
		it.unchecked = append(it.unchecked, err.Error()+", so it was judged as a new object and any lock on it is unknown")
	} else if err != nil {
		return bundle.Errored, err
	}
	if version := it.stored["apiVersion"]; it.stored != nil && version != it.result.APIVersion {
		it.unchecked = append(it.unchecked, fmt.Sprintf("it is stored as %v, which only an API server can convert, so it was judged as a new object", version))
		it.stored = nil
	}
	if c.SkipCreateOnly && it.stored != nil && lock.SkippedByAppliers(lock.Annotations(it.declared)) {
		return bundle.Skipped, &bundle.SkipError{Reason: bundle.SkipCreateOnly}
	}
	c.warnOfUnknownShape(ctx, it, kind)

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

var namespaceKind = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}

func (c *checker) requireNamespace(ctx context.Context, name string) (bundle.Outcome, error) {
	if _, brought := c.declared[identity{kind: namespaceKind.GroupKind(), name: name}]; brought || name == "" || !c.Live {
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

func (c *checker) warnOfUnknownShape(ctx context.Context, it *item, kind schema.GroupVersionKind) {
	switch itsDefaults, itsFields := c.judge.Knows(ctx, kind); {
	case it.kind.Guessed:
		it.warn(fmt.Sprintf("no CRD for %s was given, so it was judged as the resource %s, without a schema or defaults", kind.Kind, it.kind.Resource.GroupResource()))
	case !itsFields:
		it.warn(fmt.Sprintf("the schema and defaults of %s are not known here, so it was judged as written", kind.Kind))
	case !itsDefaults:
		it.warn(fmt.Sprintf("the defaults of %s are not known here, so it was judged as written", kind.Kind))
	}
}

package catalog

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/clusterdata"
)

// A State is the policies in force at one moment. It is immutable.
type State struct {
	Set *policy.Set
	// Cluster is what the policies read. It has no Authorizer and no Parents.
	Cluster policy.Cluster
	Objects *clusterdata.Objects
	// Policies and Exceptions are keyed by name.
	Policies   map[string]*Compiled[*v1alpha1.Policy, *policy.Policy]
	Exceptions map[string]*Compiled[*v1alpha1.PolicyException, *policy.Exception]
	// ExceptionsOf has, by a policy's name, the exceptions that name it, sorted by their own names.
	ExceptionsOf map[string][]*policy.Exception
	// Entries are the webhook entries that the policies need, in order.
	Entries []Entry

	routes map[string]*policy.Set
}

// Compiled is one generation of an object, with its compiled form and its compile errors.
type Compiled[Source metav1.Object, Program any] struct {
	// Source's status and metadata may be out of date.
	Source  Source
	Program Program
	Errors  field.ErrorList
}

// A revision identifies the spec of an object, across deletion and re-creation.
type revision struct {
	uid        types.UID
	generation int64
}

func revisionOf(object metav1.Object) revision {
	return revision{object.GetUID(), object.GetGeneration()}
}

// Describes reports whether this was compiled from the object's present spec.
func (c *Compiled[Source, Program]) Describes(object Source) bool {
	return c != nil && revisionOf(c.Source) == revisionOf(object)
}

// rebuild replaces Current if any spec has changed. It compiles only those.
func (c *Catalog) rebuild(ctx context.Context) {
	previous := cmp.Or(c.Current(), &State{})
	policies, compiledPolicies, policiesChanged := compileAll(ctx, c.Policies.List(""), previous.Policies,
		policy.Compile)
	exceptions, compiledExceptions, exceptionsChanged := compileAll(ctx, c.Exceptions.List(""), previous.Exceptions,
		policy.CompileException)
	if previous.Set != nil && !policiesChanged && !exceptionsChanged {
		return
	}

	var queries []policy.Query
	for _, compiled := range policies {
		queries = append(queries, compiled.Queries()...)
	}
	state := &State{
		Set:        policy.NewSet(policies, exceptions),
		Cluster:    c.cluster,
		Objects:    c.watcher.Watch(ctx, queries),
		Policies:   compiledPolicies,
		Exceptions: compiledExceptions,
	}
	state.Cluster.Objects = state.Objects
	state.addRoutes()
	c.current.Store(state)
	for route := range state.routes {
		c.knownRoutes.Add(route, nil)
	}
	log.FromContext(ctx).V(1).Info("loaded", "policies", len(policies), "exceptions", len(exceptions), "entries",
		len(state.Entries))
}

func compileAll[Source metav1.Object, Program any](
	ctx context.Context, sources []Source, before map[string]*Compiled[Source, Program],
	compile func(Source) (Program, field.ErrorList),
) (programs []Program, byName map[string]*Compiled[Source, Program], changed bool) {
	byName = make(map[string]*Compiled[Source, Program], len(sources))
	for _, source := range sources {
		compiled := before[source.GetName()]
		if !compiled.Describes(source) {
			changed = true
			compiled = &Compiled[Source, Program]{Source: source}
			compiled.Program, compiled.Errors = compile(source)
			if len(compiled.Errors) > 0 {
				log.FromContext(ctx).Info("does not compile", "name", source.GetName(), "cause",
					compiled.Errors.ToAggregate().Error())
			}
		}
		byName[source.GetName()] = compiled
		programs = append(programs, compiled.Program)
	}
	return programs, byName, changed || len(byName) != len(before)
}

package catalog

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/clusterdata"
)

// A State is the policies at one moment. It is immutable.
type State struct {
	// Set and Policies have the latest generation of each policy, even of one that AwaitsData.
	Set *policy.Set
	// Cluster is what the policies read. It has no Authorizer and no Parents.
	Cluster policy.Cluster
	Objects *clusterdata.Objects
	// Policies and Exceptions are keyed by name.
	Policies   compiledPolicies
	Exceptions map[string]*Compiled[*v1alpha1.PolicyException, *policy.Exception]
	// ExceptionsOf has, by a policy's name, the exceptions that name it, sorted by their own names.
	ExceptionsOf map[string][]*policy.Exception
	// InForce has the generations that judge requests, by name. Validating and Mutating are their entries, unscreened.
	InForce              []*policy.Policy
	Validating, Mutating Entries

	inForce    compiledPolicies
	inForceSet *policy.Set
	routes     map[string]*policy.Set
	// awaitedMarks are the data marks of the policies that await their data.
	awaitedMarks []string
	// since is when this replica first had a State.
	since time.Time
}

type compiledPolicies = map[string]*Compiled[*v1alpha1.Policy, *policy.Policy]

// AwaitsData reports whether a policy's latest generation is not in force yet, because its data is loading.
func (s *State) AwaitsData(name string) bool { return s.inForce[name] != s.Policies[name] }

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

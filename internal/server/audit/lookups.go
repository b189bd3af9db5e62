package audit

import (
	"context"
	"slices"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
)

// clusterFor returns the cluster as it would be if the request's object did not exist yet. Were lookups to
// find it, a rule such as "at most two" would fail the very objects that it had admitted.
func (j *job) clusterFor(request *policy.Request) *policy.Cluster {
	if len(j.Source().Spec.Lookups) == 0 {
		return j.cluster
	}
	cluster := *j.cluster
	cluster.Objects = otherObjects{cluster.Objects, request}
	return &cluster
}

// otherObjects are all but the one that is being judged.
type otherObjects struct {
	policy.Objects
	judged *policy.Request
}

// Find implements policy.Objects. A query by name is for parameters, which the policy cannot do without.
func (o otherObjects) Find(ctx context.Context, query policy.Query) ([]map[string]any, error) {
	found, err := o.Objects.Find(ctx, query)
	if query.Name != "" || query.Kind.Group != o.judged.Kind.Group || query.Kind.Kind != o.judged.Kind.Kind {
		return found, err
	}
	return slices.DeleteFunc(slices.Clone(found), func(object map[string]any) bool {
		// A Namespace is in none, though its request names itself.
		return jsonvalue.At[string](object, "metadata", "name") == o.judged.Name &&
			slices.Contains([]string{"", o.judged.Namespace}, jsonvalue.At[string](object, "metadata", "namespace"))
	}), err
}

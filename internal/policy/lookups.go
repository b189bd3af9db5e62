package policy

import (
	"fmt"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apiserver/pkg/cel/lazy"

	"github.com/belay-k8s/belay/internal/policy/expr"
	"github.com/belay-k8s/belay/internal/policy/lookup"
)

// A Lookup is a query with the name by which expressions read its result.
type Lookup struct {
	LookupName string
	Query
}

// Lookups returns the policy's lookups, in the order of its spec.
func (p *Policy) Lookups() []Lookup { return p.lookups }

// lookupValues returns the input lookups or, by its name, indexes.
func (in *inputs) lookupValues(input string) ref.Val {
	values := lazy.NewMapValue(expr.RecordType(input))
	for _, l := range in.lookups {
		if input == expr.Indexes && l.index == nil {
			continue
		}
		values.Append(l.LookupName, func(*lazy.MapValue) ref.Val {
			view, err := in.view(l.Query)
			switch {
			case err != nil:
				return types.NewErr("lookup %s: %w", l.LookupName, err)
			case input == expr.Lookups:
				return view.List()
			case in.masked && (view.Table.HasSecretKeys() || view.Added != nil && view.Added.SecretKeys):
				return types.WrapErr(errWithheld)
			}
			return view.Index()
		})
	}
	return values
}

func (in *inputs) view(query Query) (lookup.View, error) {
	if in.cluster.Objects == nil {
		return lookup.View{}, fmt.Errorf("%s objects %w", query.Kind.Kind, errNoReader)
	}
	ctx, cancel := in.policyContext()
	defer cancel()
	table, err := in.cluster.Objects.LookUp(ctx, query)
	view := in.viewBeforeRequest(query, table)
	if in.masked && query.Kind == secretKind {
		view.Mask = maskSecret
	}
	return view, err
}

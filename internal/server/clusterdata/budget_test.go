package clusterdata

import (
	"context"
	"errors"
	"slices"
	"testing"
)

// A step gives a query's data a new size. A size of 0 says that it has loaded.
type step struct {
	query string
	bytes int64
}

func TestTheBudgetEvictsTheDataThatIsTheCause(t *testing.T) {
	for name, c := range map[string]struct {
		steps []step
		want  []string
	}{
		"what fits stays":                    {[]step{{"a", 60}, {"b", 40}}, nil},
		"new data, though the old is larger": {[]step{{"a", 70}, {"a", 0}, {"b", 31}}, []string{"b"}},
		"of two that load, the larger":       {[]step{{"a", 99}, {"b", 2}}, []string{"a"}},
		"of two that have loaded, what grew": {
			[]step{{"a", 60}, {"a", 0}, {"b", 10}, {"b", 0}, {"b", 40}, {"a", 61}}, []string{"b"},
		},
		"what the leader found too large, though it loaded here first": {
			[]step{{"fits", 10}, {"tooLarge", 40}, {"tooLarge", 0}, {"fits", 70}}, []string{"tooLarge"},
		},
		"new data, though what fits is still loading here": {[]step{{"fits", 70}, {"a", 31}}, []string{"a"}},
		"nothing for an edit's old data": {
			[]step{{"superseded", 90}, {"superseded", 0}, {"a", 90}}, nil,
		},
	} {
		b := &budget{limit: 100}
		shares, contexts := map[string]*share{}, map[string]context.Context{}
		for _, s := range c.steps {
			if shares[s.query] == nil {
				c := &claim{}
				c.standing.Store(int32(Untried))
				if standing, ok := map[string]Standing{"fits": Fits, "tooLarge": TooLarge}[s.query]; ok {
					c.standing.Store(int32(standing))
				}
				c.superseded.Store(s.query == "superseded")
				shares[s.query], contexts[s.query] = b.open(t.Context(), c)
			}
			if s.bytes == 0 {
				b.loaded(shares[s.query])
			} else {
				b.resize(shares[s.query], s.bytes)
			}
		}
		var evicted []string
		for query, ctx := range contexts {
			if errors.Is(context.Cause(ctx), errTooLarge) {
				evicted = append(evicted, query)
			}
		}
		if !slices.Equal(evicted, c.want) {
			t.Errorf("%s: evicted %v, want %v", name, evicted, c.want)
		}
	}
}

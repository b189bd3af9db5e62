package clusterdata

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay-k8s/belay/internal/server/mirror"
)

// DefaultMemoryLimit leaves room under the shipped memory limit for 1,000 policies, background runs and an overload.
const DefaultMemoryLimit = 128 << 20

var errTooLarge = errors.New("the data would pass --data-memory-limit")

// A budget is the memory that all parameters and lookups have between them. When they would pass it, it evicts the
// data that is the cause, so that a policy which works is not broken by one that comes later.
type budget struct {
	limit int64
	// freed fires when data that no policy needs any more has been let go.
	freed mirror.Signal

	mu     sync.Mutex
	shares []*share
}

// A share is one query's part of the budget, from when it starts to load.
type share struct {
	// evict ends the context that open returned.
	evict context.CancelCauseFunc
	// superseded reports whether only an older generation of a policy reads the data, until the new one's has loaded.
	// It then does not count, or an edit of a large lookup could never load.
	superseded func() bool

	bytes, bytesWhenLoaded int64
	loading                bool
	// wasTooLarge holds until all that loads beside it has loaded. After a restart, that gives the memory to the
	// policies that had it before.
	wasTooLarge bool
}

// open returns a new share, and a context that ends with the cause errTooLarge if the share is evicted.
func (b *budget) open(ctx context.Context, wasTooLarge bool, superseded func() bool) (*share, context.Context) {
	ctx, evict := context.WithCancelCause(ctx)
	s := &share{evict: evict, superseded: superseded, loading: true, wasTooLarge: wasTooLarge}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shares = append(b.shares, s)
	return s, ctx
}

// resize sets what a share holds. That may evict it, or others.
func (b *budget) resize(s *share, bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s.bytes = bytes
	for b.counted() > b.limit {
		b.remove(slices.MaxFunc(b.shares, byBlame), errTooLarge)
	}
}

// loaded notes that a share's first list is complete.
func (b *budget) loaded(s *share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s.loading, s.bytesWhenLoaded = false, s.bytes
	b.settle()
}

// close gives a share's memory back.
func (b *budget) close(s *share) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.remove(s, context.Canceled)
}

func (b *budget) remove(s *share, cause error) {
	s.evict(cause)
	b.shares = slices.DeleteFunc(b.shares, func(other *share) bool { return other == s })
	b.settle()
}

func (b *budget) settle() {
	if !slices.ContainsFunc(b.shares, func(s *share) bool { return s.loading && !s.wasTooLarge }) {
		for _, s := range b.shares {
			s.wasTooLarge = s.wasTooLarge && s.loading
		}
	}
}

func (b *budget) used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counted()
}

func (b *budget) counted() (bytes int64) {
	for _, s := range b.shares {
		if !s.superseded() {
			bytes += s.bytes
		}
	}
	return bytes
}

// byBlame puts last the share to evict: data that was too large before, else the largest that is still loading, else
// what has grown the most since it loaded.
func byBlame(a, b *share) int {
	rank := func(s *share) int {
		switch {
		case s.bytes == 0 || s.superseded():
			return 0
		case s.wasTooLarge:
			return 3
		case s.loading:
			return 2
		}
		return 1
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.bytes-a.bytesWhenLoaded, b.bytes-b.bytesWhenLoaded))
}

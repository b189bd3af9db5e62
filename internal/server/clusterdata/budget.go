package clusterdata

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay-k8s/belay/internal/server/mirror"
)

// DefaultMemoryLimit leaves room under the shipped memory limit for 1,000 policies, background runs and an overload.
const DefaultMemoryLimit = 128 << 20

var errTooLarge = errors.New("the data would pass --data-memory-limit")

// A Standing is what the leader has found of some data. Replicas load at different speeds, and would otherwise each
// keep other data when not all of it fits.
type Standing int32

// The standings, from the first to be evicted to the last.
const (
	TooLarge Standing = iota
	Untried
	Fits
)

// A claim is why a query's data is wanted. It may change at any time.
type claim struct {
	standing atomic.Int32
	// superseded is set while only an older generation of a policy reads the data, until the new one's has loaded. It
	// then does not count, or an edit of a large lookup could never load.
	superseded atomic.Bool
}

// A budget is the memory that all parameters and lookups have between them. When they would pass it, it evicts the
// data that is the cause.
type budget struct {
	limit int64
	// changed fires when evicted data may fit after all: other data has been let go, or has lost its standing.
	changed mirror.Signal

	mu     sync.Mutex
	shares []*share
}

// A share is one query's part of the budget, from when it starts to load.
type share struct {
	// evict ends the context that open returned.
	evict context.CancelCauseFunc
	*claim

	bytes, bytesWhenLoaded int64
	loading                bool
}

// open returns a new share, and a context that ends with the cause errTooLarge if the share is evicted.
func (b *budget) open(ctx context.Context, c *claim) (*share, context.Context) {
	ctx, evict := context.WithCancelCause(ctx)
	s := &share{evict: evict, claim: c, loading: true}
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
}

func (b *budget) used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counted()
}

func (b *budget) counted() (bytes int64) {
	for _, s := range b.shares {
		if !s.superseded.Load() {
			bytes += s.bytes
		}
	}
	return bytes
}

// byBlame puts last the share to evict: data that has been found too large, else the largest that is still loading,
// else what has grown the most since it loaded.
func byBlame(a, b *share) int {
	rank := func(s *share) int {
		switch standing := Standing(s.standing.Load()); {
		case s.bytes == 0 || s.superseded.Load():
			return 0
		case standing == TooLarge && s.loading:
			return 5
		case standing == TooLarge:
			return 4
		case standing == Untried && s.loading:
			return 3
		case s.loading:
			return 2
		}
		return 1
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.bytes-a.bytesWhenLoaded, b.bytes-b.bytesWhenLoaded))
}

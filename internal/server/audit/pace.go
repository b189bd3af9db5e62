package audit

import (
	"context"
	"sync"
	"time"
)

const (
	// restRatio is how much rest each moment of work earns: together, runs take a fifth of one core.
	restRatio = 4
	// maxStint keeps one slow answer from putting every scanner to sleep.
	maxStint = 100 * time.Millisecond

	// writeGap is the least time between two writes of one status or report.
	writeGap    = 2 * time.Second
	maxWriteGap = time.Minute
)

// A throttle leaves the processor, and the API server, to admission. All scanners share one.
type throttle struct {
	mu     sync.Mutex
	resume time.Time
}

// worked counts the time since began as work.
func (t *throttle) worked(began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resume = later(t.resume, began).Add((1 + restRatio) * min(time.Since(began), maxStint))
}

// rest returns when more work is due. Sleeps of under a millisecond are not kept, so those add up first.
func (t *throttle) rest(ctx context.Context) {
	t.mu.Lock()
	owed := time.Until(t.resume)
	t.mu.Unlock()
	if owed > time.Millisecond {
		sleep(ctx, owed)
	}
}

// A cadence spaces the writes of one object, and backs off while they fail.
type cadence struct {
	next time.Time
	gap  time.Duration
}

func (c *cadence) due() bool { return !time.Now().Before(c.next) }

func (c *cadence) wrote(err error) {
	if err == nil {
		c.gap = 0
	}
	c.gap = min(max(2*c.gap, writeGap), maxWriteGap)
	c.next = time.Now().Add(c.gap)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

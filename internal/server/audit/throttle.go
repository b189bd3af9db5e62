package audit

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/flowcontrol"
)

const (
	// restRatio is how many times as long as they work that scanners rest. Together they take a fifth of one core.
	restRatio = 4
	// maxCountedWork caps one step, so that a slow answer from the API server does not pause every scanner for long.
	maxCountedWork = 100 * time.Millisecond

	// writeGap is the least time between two writes of one status or report.
	writeGap    = 2 * time.Second
	maxWriteGap = time.Minute
)

// A throttle slows scans down, to leave the processor and the API server to admission. All scanners share one.
type throttle struct {
	mu     sync.Mutex
	resume time.Time
}

// worked counts the time since began as work.
func (t *throttle) worked(began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resume = latest(t.resume, began).Add((1 + restRatio) * min(time.Since(began), maxCountedWork))
}

// rest sleeps until more work is due. A sleep of under a millisecond is too inexact, so short rests add up first.
func (t *throttle) rest(ctx context.Context) {
	t.mu.Lock()
	owed := time.Until(t.resume)
	t.mu.Unlock()
	if owed > time.Millisecond {
		sleep(ctx, owed)
	}
}

// delayNextWrite starts the gap that follows each write of a status or a report. It doubles while writes fail.
func delayNextWrite(gaps *flowcontrol.Backoff, key string, err error) {
	if err == nil {
		gaps.Reset(key)
	}
	gaps.Next(key, time.Now())
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

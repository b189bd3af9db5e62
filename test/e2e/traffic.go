package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// trafficPause paces each stream, so that it leaves the machine to what is being tested.
const trafficPause = 20 * time.Millisecond

// A Write is one request of a stream, with the verdict that it must get.
type Write struct {
	Send func(context.Context) error
	// Refusal is a part of the refusal, or "" if the write must be allowed.
	Refusal string
}

// Check sends the write once, and returns an error unless it gets its verdict.
func (w Write) Check(ctx context.Context) error { return w.compare(w.Send(ctx)) }

func (w Write) compare(answer error) error {
	switch {
	case w.Refusal == "":
		return answer
	case isRefusal(answer) && strings.Contains(answer.Error(), w.Refusal):
		return nil
	}
	return fmt.Errorf("want the refusal %q, got %s", w.Refusal, fmt.Sprint(answer))
}

func isRefusal(err error) bool {
	var status *apierrors.StatusError
	return errors.As(err, &status) && status.Status().Code == http.StatusForbidden &&
		strings.Contains(err.Error(), "denied the request")
}

// Traffic is a steady stream of writes, each of which goes through Belay.
type Traffic struct {
	answered atomic.Int64
	stop     func()

	mu            sync.Mutex
	failed, wrong []error
}

// StartTraffic sends the writes again and again, with two on a locked object: one allowed, and one refused.
func (c *Cluster) StartTraffic(t testing.TB, writes ...Write) *Traffic {
	t.Helper()
	configMaps := c.Clientset.CoreV1().ConfigMaps(c.NewNamespace(t, nil))
	_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name:        "a",
		Annotations: map[string]string{"belay.dev/create-only": "true", "belay.dev/unlocked-fields": "data.free"},
	}}, metav1.CreateOptions{})
	Must(t, err)
	for key, refusal := range map[string]string{"free": "", "locked": "changes data.locked"} {
		writes = append(writes, Write{Refusal: refusal, Send: func(ctx context.Context) error {
			patch := fmt.Appendf(nil, `{"data": {%q: %q}}`, key, time.Now())
			_, err := configMaps.Patch(ctx, "a", types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		}})
	}

	traffic := SendTraffic(t.Context(), writes...)
	t.Cleanup(traffic.stop)
	traffic.AwaitMore(t)
	return traffic
}

// SendTraffic sends just these writes again and again, until End. It is for callers that are not tests.
func SendTraffic(ctx context.Context, writes ...Write) *Traffic {
	ctx, cancel := context.WithTimeout(ctx, 5*patience)
	var streams sync.WaitGroup
	traffic := &Traffic{stop: func() { cancel(); streams.Wait() }}
	for _, write := range writes {
		streams.Go(func() {
			for ctx.Err() == nil {
				if err := write.Send(ctx); ctx.Err() == nil {
					traffic.count(write, err)
				}
				time.Sleep(trafficPause)
			}
		})
	}
	return traffic
}

func (t *Traffic) count(write Write, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	mismatch := write.compare(err)
	switch {
	case err != nil && !isRefusal(err):
		t.failed = append(t.failed, err)
	case mismatch != nil:
		t.wrong = append(t.wrong, mismatch)
	default:
		t.answered.Add(1)
	}
}

// AwaitMore waits until some more writes have got the right verdict.
func (t *Traffic) AwaitMore(tb testing.TB) {
	tb.Helper()
	Must(tb, t.AwaitVerdicts(tb.Context()))
}

// AwaitVerdicts is AwaitMore for callers that are not tests.
func (t *Traffic) AwaitVerdicts(ctx context.Context) error {
	goal := t.answered.Load() + 30
	return Poll(ctx, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.answered.Load() < goal {
			return fmt.Errorf("too few writes got their verdicts; the last failure: %v",
				t.failed[max(0, len(t.failed)-1):])
		}
		return nil
	})
}

// End ends the traffic. It returns how many calls got the right verdict, and those that got none or a wrong one.
func (t *Traffic) End() (right int, failed, wrong []error) {
	t.stop()
	return int(t.answered.Load()), t.failed, t.wrong
}

// Stop ends the traffic, and fails the test on any wrong verdict. It returns the calls that got no verdict.
func (t *Traffic) Stop(tb testing.TB) (failed []error) {
	tb.Helper()
	t.AwaitMore(tb)
	t.stop()
	if len(t.wrong) > 0 {
		tb.Errorf("%d wrong verdicts, the first: %v", len(t.wrong), t.wrong[0])
	}
	tb.Logf("%d right verdicts, %d wrong, %d failed calls", t.answered.Load(), len(t.wrong), len(t.failed))
	return t.failed
}

// StopWithNoFailedCall is Stop, and also fails the test if any call got no verdict.
func (t *Traffic) StopWithNoFailedCall(tb testing.TB) {
	tb.Helper()
	if failed := t.Stop(tb); len(failed) > 0 {
		tb.Errorf("%d failed calls, the first: %v", len(failed), failed[0])
	}
}

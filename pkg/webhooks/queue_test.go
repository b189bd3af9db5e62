package webhooks

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
)

// workFor is for synctest's clock, on which a sleep takes no real time.
func workFor(d time.Duration) handler {
	return func(context.Context, *admissionv1.AdmissionRequest) (answer, error) {
		time.Sleep(d)
		return answer{}, nil
	}
}

type reply struct {
	status int
	after  time.Duration
}

// burst sends n reviews at once, and returns when each is being judged, waits or is answered. The function that it
// returns waits for the rest, and counts the replies.
func burst(e *endpoint, path string, n int) func() map[reply]int {
	began := time.Now()
	replies := make(chan reply, n)
	for range n {
		go func() {
			request := httptest.NewRequest(http.MethodPost, path+"?timeout=10s", strings.NewReader(createReview))
			recorder := httptest.NewRecorder()
			request.Header.Set("Content-Type", "application/json")
			e.ServeHTTP(recorder, request)
			replies <- reply{recorder.Code, time.Since(began)}
		}()
	}
	synctest.Wait()
	return func() map[reply]int {
		counts := map[reply]int{}
		for range n {
			counts[<-replies]++
		}
		return counts
	}
}

// saturatedEndpoint has two slots for each entry, and a saturated processor.
func saturatedEndpoint(handle handler) *endpoint {
	limits := newLimiter()
	limits.queues.slots = 2
	limits.queues.cpuSaturated = func() bool { return true }
	return newEndpoint("test", handle, limits, logr.Discard())
}

func wantReplies(t *testing.T, got, want map[reply]int) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnEntrysRequestsQueueAndTheExcessIsShed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 4 * time.Second
		e := saturatedEndpoint(workFor(work))
		overloaded, other := burst(e, "/a", 2+maxWaiting+5), burst(e, "/b", 2)
		wantReplies(t, other(), map[reply]int{{200, work}: 2})
		// Once the first requests have shown how long one takes, the rest give up sooner than the 7.5 s of a new queue.
		wantReplies(t, overloaded(), map[reply]int{
			{503, 0}: 5, {200, work}: 2, {200, 2 * work}: 2, {503, 5250 * time.Millisecond}: maxWaiting - 2,
		})
		if len(e.limits.queues.byPath) > 0 {
			t.Error("an empty queue is kept")
		}
	})
}

func TestABurstThatFitsInTheTimeoutIsServedWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 100 * time.Millisecond
		want := map[reply]int{}
		for done := work; done <= 7*time.Second; done += work {
			want[reply{200, done}] = 2
		}
		wantReplies(t, burst(saturatedEndpoint(workFor(work)), "/", 2*len(want))(), want)
	})
}

func TestOnceARequestIsShedTheQueueIsShortUntilItClears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work, maxWait = 20 * time.Second, 7500 * time.Millisecond
		e := saturatedEndpoint(workFor(work))
		first := burst(e, "/", 3)
		time.Sleep(time.Second)
		second := burst(e, "/", 1)
		time.Sleep(7 * time.Second)
		wantReplies(t, burst(e, "/", 10)(), map[reply]int{{503, 0}: 9, {503, maxWait}: 1})
		wantReplies(t, second(), map[reply]int{{503, maxWait}: 1})

		cleared := burst(e, "/", 10)
		wantReplies(t, first(), map[reply]int{{200, work}: 2, {503, maxWait}: 1})
		if n := cleared()[reply{503, 0}]; n > 0 {
			t.Errorf("%d were shed at once after the queue had cleared", n)
		}
	})
}

func TestRequestsThatLeaveTheProcessorIdleHoldUpNoOther(t *testing.T) {
	const requests = 300
	allIn := make(chan struct{})
	var arriving, answered sync.WaitGroup
	arriving.Add(requests)
	go func() { arriving.Wait(); close(allIn) }()
	e := newEndpoint("test", func(ctx context.Context, _ *admissionv1.AdmissionRequest) (answer, error) {
		arriving.Done()
		select {
		case <-allIn:
		case <-ctx.Done():
		}
		return answer{}, ctx.Err()
	}, newLimiter(), logr.Discard())
	for range requests {
		answered.Go(func() {
			wantHTTP(t, postReview(e, strings.NewReader(createReview)), http.StatusOK, `"allowed":true`)
		})
	}
	answered.Wait()
}

package faults

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-k8s/belay/test/e2e"
)

// costlyPolicy takes tens of milliseconds, as one over a large lookup does, so that a client on the same machine
// can send ten times what a replica serves.
var costlyPolicy = `params: {ones: [` + strings.Repeat("1,", 100) + `]}
  validations:
  - {expression: "object.metadata.name != 'bad'", message: not that name}` +
	strings.Repeat("\n  - {expression: 'params.ones.all(a, params.ones.all(b, a == b))'}", 8)

func TestAtTenTimesTheRateThatItServesEachReviewGetsItsVerdictOrIsShed(t *testing.T) {
	replica := twoReplicas(t)[0]
	costly := newFixture(t, costlyPolicy)
	costly.awaitRefusalBy(replica, "bad", "not that name")

	client := directClient(t)
	var judged, shed, wrong atomic.Int64
	send := func(i int) {
		name, want := "good", `"allowed":true`
		if i%2 == 0 {
			name, want = "bad", `not that name. `
		}
		// The longest timeout leaves room for whatever else the machine is doing.
		status, answer, err := post(t.Context(), client,
			"https://"+replica.WebhookAddress+"/validate-policies/any?timeout=30s", costly.review(name))
		switch {
		case status == http.StatusOK && bytes.Contains(answer, []byte(want)) &&
			!bytes.Contains(answer, []byte("out of time")):
			judged.Add(1)
		case status == http.StatusServiceUnavailable:
			shed.Add(1)
		case wrong.Add(1) == 1:
			t.Errorf("the review of %q got %d %s, %v", name, status, answer, err)
		}
	}

	const callers, callsEach = 8, 10
	var clients sync.WaitGroup
	began := time.Now()
	for range callers {
		clients.Go(func() {
			for i := range callsEach {
				send(i)
			}
		})
	}
	clients.Wait()
	servesEvery := time.Since(began) / (callers * callsEach)
	if served := judged.Swap(0); served != callers*callsEach {
		t.Fatalf("only %d reviews were judged before the overload", served)
	}

	// The API server may send everything to the other replica, so this one is also asked directly.
	traffic := startTraffic(t, e2e.Write{Send: func(context.Context) error { return replica.Probe("/readyz") }},
		e2e.Write{Send: func(ctx context.Context) error {
			status, answer, err := post(ctx, client, "https://"+replica.WebhookAddress+"/validate-locks?timeout=5s",
				refusedUpdate(2000))
			if err == nil && !bytes.Contains(answer, []byte(`"allowed":false`)) {
				return fmt.Errorf("the review of a lock got %d %s", status, answer)
			}
			return err
		}})
	const overload = 10 * time.Second
	offered := min(int(10*overload/servesEvery), 10000)
	began = time.Now()
	for i := range offered {
		time.Sleep(time.Until(began.Add(time.Duration(i) * servesEvery / 10))) // Callers do not wait for each other.
		clients.Go(func() { send(i) })
	}
	clients.Wait()
	t.Logf("it serves a review every %v. Of %d, %d were judged, %d shed and %d neither",
		servesEvery, offered, judged.Load(), shed.Load(), wrong.Load())
	if judged.Load() == 0 || shed.Load() == 0 {
		t.Error("want some judged, and some shed")
	}
	traffic.StopWithNoFailedCall(t)
	costly.awaitRefusalBy(replica, "bad", "not that name")
	wantWithinMemoryLimit(t, replica)
}

package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay-k8s/belay/pkg/bundle"
	"github.com/belay-k8s/belay/test/e2e"
)

func TestAnUnknownKindIsNotRetriedButFailedDiscoveryIs(t *testing.T) {
	for name, tc := range map[string]struct {
		code, failures, wantCalls, wantExit int
		want                                string
	}{
		"an absent version": {http.StatusNotFound, 99, 1, 1, "job unknown-kind none | batch/v1"},
		"a passing 503":     {http.StatusServiceUnavailable, 2, 3, 0, "job created server"},
		"a passing 429":     {http.StatusTooManyRequests, 2, 3, 0, "job created server"},
		"a lasting 503": {
			http.StatusServiceUnavailable, 99, 6, 3, "job error none | asking which kinds batch/v1 has",
		},
		"a lasting 429": {http.StatusTooManyRequests, 99, 6, 3, "job error none | too many requests"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t).withNamespace("")
			var calls, writes atomic.Int64
			through := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
				if isWrite(r) {
					writes.Add(1)
				}
				if r.URL.Path == "/apis/batch/v1" && int(calls.Add(1)) <= tc.failures {
					w.WriteHeader(tc.code)
					return
				}
				pass.ServeHTTP(w, r)
			})
			other := "map skipped server" + notApplied
			if tc.wantExit == 0 {
				other = "map created server"
			}
			job := object("batch/v1", "Job", "job", "spec: {template: "+template("restartPolicy: Never,")+"}")
			s.belay("apply", join(configMap("map", ""), job), through).expect(tc.wantExit, other, tc.want)
			if int(calls.Load()) != tc.wantCalls || tc.wantExit != 0 && writes.Load() > 0 {
				t.Errorf("got %d discovery calls and %d writes, want %d calls",
					calls.Load(), writes.Load(), tc.wantCalls)
			}
		})
	}
}

func TestApplyStopsWhenACRDDoesNotReachDiscoveryInTime(t *testing.T) {
	s := newFixture(t).withNamespace("")
	through := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Path == s.expand("/apis/$ID.example/v1") {
			http.NotFound(w, r)
			return
		}
		pass.ServeHTTP(w, r)
	})
	s.eventuallyExpect(func() report {
		return s.belay("apply", join(widgetCRD(""), widget("gadget", "size: 1")), through, "--timeout=1s")
	}, 3,
		"widgets.$ID.example error server | not ready after 1s: discovery does not list it",
		"gadget skipped local"+notApplied)
}

func TestAGenerateNameObjectIsCreatedOnceEvenIfTheAnswerIsLost(t *testing.T) {
	s := newFixture(t).withNamespace("")
	generated := func(prefix string) string {
		return fmt.Sprintf(
			"{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $ID, generateName: %s, labels: {made: %s}}}",
			prefix, prefix)
	}
	names := func(prefix string) string {
		return s.kubectl("get", "configmaps", "-l", "made="+prefix, "-o", "jsonpath={.items[*].metadata.name}").
			Succeeds(t).Stdout
	}
	s.belay("apply", generated("answered")).expect(0, names("answered")+" created server")

	through := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if isWrite(r) {
			pass.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		pass.ServeHTTP(w, r)
	})
	s.belay("apply", generated("lost"), through).expect(3, "lost error none | it may have been created")
	if got := strings.Fields(names("lost")); len(got) != 1 {
		t.Errorf("it was created as %v", got)
	}
}

func TestAfterAnInterruptApplyingAgainFinishesTheJob(t *testing.T) {
	s := newFixture(t)
	manifests := []string{namespace("")}
	for i := range 60 {
		manifests = append(manifests, configMap(fmt.Sprint("map-", i), ""))
	}
	manifests = append(manifests, deployment("web", ""))

	started := make(chan *os.Process, 1)
	var interrupt sync.Once
	through := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if isWrite(r) && strings.Contains(r.URL.Path, "configmaps") {
			interrupt.Do(func() { _ = (<-started).Signal(os.Interrupt) })
		}
		pass.ServeHTTP(w, r)
	})
	var stdout bytes.Buffer
	command := exec.CommandContext(t.Context(), binary, "apply", "-f", "-", "-o", "json",
		"--kubeconfig", cluster.Kubeconfig, through)
	command.Stdin, command.Stdout = strings.NewReader(s.expand(join(manifests...))), &stdout
	e2e.Must(t, command.Start())
	started <- command.Process
	_ = command.Wait()
	interrupted := s.parse(e2e.Output{Stdout: stdout.String()})
	if last := interrupted.Results[len(manifests)-1]; command.ProcessState.ExitCode() != 3 ||
		!strings.Contains(last.Message, "interrupted") {
		t.Fatalf("exit code %d, and the last result is %+v", command.ProcessState.ExitCode(), last)
	}

	// Exactly the objects that the first run reported as created must exist already.
	var want []string
	for _, result := range interrupted.Results {
		if result.Outcome == bundle.Created {
			want = append(want, result.Name+" unchanged server")
		} else {
			want = append(want, result.Name+" created server")
		}
	}
	s.belay("apply", join(manifests...)).expect(0, want...)
}

package cli

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay-k8s/belay/pkg/bundle"
	"github.com/belay-k8s/belay/test/e2e"
)

const notApplied = " | not applied, because another object failed"

func TestApplyInstallsAReleaseInAnyOrderAndThenChangesNothing(t *testing.T) {
	s := newFixture(t)
	for _, outcome := range []string{"created", "unchanged"} {
		var want []string
		for name := range strings.FieldsSeq("web gadget reader reader web $ID $ID widgets.$ID.example $ID") {
			want = append(want, name+" "+outcome+" server")
		}
		s.belay("apply", join(release...)).expect(0, want...)
	}
	got := s.kubectl("get", "widgets.$ID.example/gadget", "--show-managed-fields",
		"-o", "jsonpath={.metadata.managedFields[0]['manager','operation']}").Stdout
	if got != "belay Apply" {
		t.Errorf("it was written by %q", got)
	}
}

func TestOneRefusedObjectLeavesNothingOfARelease(t *testing.T) {
	s := newFixture(t)
	for manifest, want := range map[string]string{
		deployment("web", "runtimeClassName: absent,"): "web denied stand-in | its Pod would be refused",
		object("apps/v1", "Deploymnet", "web", ""):     "web unknown-kind none | did you mean Deployment",
	} {
		s.belay("apply", join(namespace(""), configMap("settings", ""), manifest)).expect(1,
			"$ID skipped server"+notApplied, "settings skipped stand-in"+notApplied, want)
	}
	s.assertAbsent("namespace/$ID")
}

func TestApplyStopsOnACRDsNameConflict(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.givenWidgets("")
	sameKind := strings.ReplaceAll(widgetCRD(""), "widgets", "gadgets")
	s.belay("apply", join(sameKind, configMap("map", ""))).expect(1,
		"gadgets.$ID.example invalid local | name conflict: the kind Widget is already in use by widgets.$ID.example",
		"map skipped server"+notApplied)

	sameShortName := replaceOnce(sameKind, "kind: Widget", "kind: Gadget")
	s.belay("check", strings.ReplaceAll(sameShortName, "name: v1", "name: v9")).expect(1,
		`gadgets.$ID.example invalid local | the name "w$ID" is already in use`)

	// A conflict that arises after the check is found in the wait.
	blind := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.URL.Path == s.expand("/apis/$ID.example") {
			http.NotFound(w, r)
			return
		}
		pass.ServeHTTP(w, r)
	})
	s.belay("apply", join(sameShortName, configMap("map", "")), blind).expect(1,
		`gadgets.$ID.example invalid server | name conflict (ShortNamesConflict): "w$ID" is already in use`,
		"map skipped server"+notApplied)
	s.assertAbsent("configmap/map")
}

func TestACreateOnlyObjectIsCreatedOnceAndThenSkipped(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.belay("apply", configMap("seed"+createOnly, "a: first")).expect(0, "seed created server")
	s.belay("apply", configMap("seed"+createOnly, "a: second")).expect(0,
		"seed skipped server | it exists and is create-only")
	if got := s.get("configmap/seed", ".data.a"); got != "first" {
		t.Errorf("it now holds %q", got)
	}
	lifted := replaceOnce(createOnly, "{", "{belay.dev/create-only: 'false', ")
	s.belay("apply", configMap("seed"+lifted, "a: third")).expect(0, "seed configured server | turns the lock off")
}

func TestACreateOnlyObjectThatAnotherClientCreatesInBetweenIsSkipped(t *testing.T) {
	s := newFixture(t).withNamespace("")
	through := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if isWrite(r) {
			s.kubectl("create", "configmap", "seed", "--from-literal=a=theirs")
		}
		pass.ServeHTTP(w, r)
	})
	s.belay("apply", configMap("seed"+createOnly, "a: ours"), through).expect(0, "seed skipped server | create-only")
	if got := s.get("configmap/seed", ".data.a"); got != "theirs" {
		t.Errorf("it now holds %q", got)
	}
}

func TestAConflictIsDeniedUnlessForced(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(configMap("map", "a: theirs"))
	s.belay("apply", configMap("map", "a: ours")).expect(1,
		`map denied server | conflict with "kubectl": .data.a | --force-conflicts`)
	s.belay("apply", configMap("map", "a: ours"), "--force-conflicts").expect(0, "map configured server")
}

func TestApplyRefusesAnObjectOutsideTheNamespaceThatWasAskedFor(t *testing.T) {
	s := newFixture(t).withNamespace("")
	if output := s.run(binary, configMap("map", ""), "apply", "-f", "-", "-n", "default").Fails(
		t, `is not in the namespace "default"`,
	); output.ExitCode != 2 {
		t.Errorf("exit code %d", output.ExitCode)
	}
	s.assertAbsent("configmap/map")
}

func TestWaitWaitsForReadiness(t *testing.T) {
	cluster.Need(t, e2e.ControllerManager)
	s := newFixture(t).withNamespace("")
	s.belay("apply", join(configMap("map", ""), deployment("web", "")), "--wait", "--timeout=1s").expect(3,
		"map created server", "web error server | applied, but not ready after 1s")

	// There is no kubelet, so the test plays its part, once the wait is under way.
	var applied, waiting atomic.Bool
	through := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		pass.ServeHTTP(w, r)
		waiting.Store(applied.Load())
		applied.Store(applied.Load() || isWrite(r))
	})
	finished := make(chan e2e.Output, 1)
	go func() {
		finished <- s.run(binary, deployment("web", ""), "apply", "-f", "-", "-o", "json", "--wait", through)
	}()
	s.eventually("the Pod is ready", func() error {
		if !waiting.Load() {
			return errors.New("apply is not waiting")
		}
		pod := strings.TrimSpace(s.kubectl("get", "pods", "-o", "name").Stdout)
		return s.kubectl("patch", pod, "--subresource=status",
			"-p", `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`).Err()
	})
	s.parse(<-finished).expect(0, "web unchanged server")
	if got := s.get("deployment/web", ".status.availableReplicas"); got != "1" {
		t.Errorf("apply ended with %q replicas available", got)
	}
}

func TestGoCallersFindSkipsAndUnknownKindsByType(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.given(configMap("seed"+createOnly, ""))
	objects, err := bundle.Load(bundle.Input{
		Paths: []string{
			s.file("app.yaml", join(configMap("seed"+createOnly, ""), object("v1", "Secrte", "token", ""))),
		},
	})
	e2e.Must(t, err)
	client, err := bundle.NewClient(cluster.Config, bundle.Options{})
	e2e.Must(t, err)

	results, err := client.Apply(t.Context(), objects, bundle.ApplyOptions{})
	if unknown, found := errors.AsType[*bundle.UnknownKindError](err); !found ||
		!errors.Is(err, bundle.ErrUnknownKind) || unknown.Nearest.Kind != "Secret" {
		t.Errorf("got the error %v", err)
	}
	if skip, found := errors.AsType[*bundle.SkipError](results[0].Err); !found ||
		!errors.Is(results[0].Err, bundle.ErrSkipped) || skip.Reason != bundle.SkipCreateOnly {
		t.Errorf("got the result %+v", results[0])
	}
	if _, err := client.Apply(t.Context(), objects[:1], bundle.ApplyOptions{}); err != nil {
		t.Errorf("a skip alone gave the error %v", err)
	}
}

func TestTextIsStoredExactlyAsItIsDeclared(t *testing.T) {
	s := newFixture(t).withNamespace("")
	s.belay("apply", configMap("map", `a: "a\x7f\x85 \x9b\u2028\ufeff<é>😀"`)).expect(0, "map created server")
	if got := s.get("configmap/map", ".data.a"); got != "a\x7f\u0085 \u009b\u2028\ufeff<é>😀" {
		t.Errorf("it holds %q", got)
	}
}

package background

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	reportsv1alpha1 "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

const mebibyte = 1 << 20

// BenchmarkAudits runs 20 policies over a tenth of -pods and then over all, and fails on a missed target.
func BenchmarkAudits(b *testing.B) {
	pods := *manyPods
	if pods == 0 {
		b.Skip("run it with make bench-audits")
	}
	loadPods(b, 0, pods/10)
	installPolicies(b, func(i int) string { return rules[i] })
	// Belay is allowed to read Secrets, so that the benchmark can show that it does not.
	cluster.Kubectl(b.Context(), "", "create", "clusterrole", "secrets", "--verb=list,watch", "--resource=secrets").
		Succeeds(b)
	cluster.Kubectl(b.Context(), "", "create", "clusterrolebinding", "secrets", "--clusterrole=secrets",
		"--serviceaccount=belay-system:belay").Succeeds(b)
	awaitTotals(b, len(rules)*pods/10, pods/10/badEvery)
	few, fewCPU := medianRun(b)

	loadPods(b, pods/10, pods)
	awaitTotals(b, len(rules)*pods, pods/badEvery)
	many, manyCPU := medianRun(b)
	fmt.Printf("a run: %.1f s (%.1f s of CPU) for %d Pods, %.1f s (%.1f s of CPU) for %d\n",
		few, fewCPU, pods/10, many, manyCPU, pods)
	target(b, "time for ten times the Pods, as a multiple", many/few, 12)
	target(b, "CPU for ten times the Pods, as a multiple", manyCPU/fewCPU, 12)

	var atRest, inRun []time.Duration
	for range 2 {
		atRest = append(atRest, admissionDuring(b, func() {
			time.Sleep(time.Duration(many * float64(time.Second)))
		})...)
		inRun = append(inRun, admissionDuring(b, func() { startRun(b)() })...)
		time.Sleep(settleTime)
	}
	fmt.Printf("admission p99: %s at rest (%d creates), %s in a run (%d)\n",
		p99(atRest), len(atRest), p99(inRun), len(inRun))
	target(b, "admission p99 in a run, as a multiple of that at rest", float64(p99(inRun))/float64(p99(atRest)), 2)

	target(b, "seconds until a change shows in status and report, at rest", slowestChange(b, pods), 5)
	finish := startRun(b)
	target(b, "the same from the start of a run", slowestChange(b, pods), 5)
	finish()
	target(b, "peak resident MiB", peakResident(b), 200)

	before := liveHeap(b)
	loadSecrets(b, pods*3/2)
	after := liveHeap(b)
	fmt.Printf("live heap: %.1f MiB, and %.1f MiB with %d Secrets\n", before, after, pods*3/2)
	// The collector's figure moves by a MiB or two. The Secrets' metadata alone would take ten times that.
	target(b, "MiB that the Secrets add", after-before, 2)
	target(b, "requests for Secrets outside Belay's namespace", secretRequests(b), 0)

	installPolicies(b, func(int) string { return "false" })
	awaitTotals(b, len(rules)*pods, len(rules)*pods)
	time.Sleep(2 * settleTime) // for the reports
	target(b, "peak resident MiB when every Pod breaks every policy, each with a message of its own",
		peakResident(b), 200)
}

func target(b *testing.B, what string, got, limit float64) {
	b.Helper()
	if fmt.Printf("%s: %.1f (at most %g)\n", what, got, limit); got > limit || math.IsNaN(got) {
		b.Errorf("missed: %s", what)
	}
}

func installPolicies(b *testing.B, expression func(int) string) {
	var manifests []string
	for i := range rules {
		manifests = append(manifests, fmt.Sprintf(
			`{"apiVersion": "belay.dev/v1alpha1", "kind": "Policy", "metadata": {"name": "rule-%02d"}, "spec": {
			"matchConstraints": {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
			"resources": ["pods"]}]},
			"validationActions": ["Warn"], "validations": [{"expression": %q,
			"messageExpression": "'Pod ' + object.metadata.name + ' breaks rule %[1]d, `+
				`which the platform team explains in its handbook'"}]}}`, i, expression(i)))
	}
	cluster.Kubectl(b.Context(), strings.Join(manifests, "\n"), "apply", "-f", "-").Succeeds(b)
}

// await polls more often than the tests do, because the wait is being timed.
func await(b *testing.B, what string, done func() bool) {
	b.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting until %s:\n%s", what, cluster.Kubectl(b.Context(), "", "get", "bpol"))
		}
	}
}

func statusOf(b *testing.B, rule int) (status v1alpha1.BackgroundStatus) {
	var stored v1alpha1.Policy
	e2e.Must(b, cluster.Client.Get(b.Context(), client.ObjectKey{Name: fmt.Sprintf("rule-%02d", rule)}, &stored))
	if strings.HasPrefix(describeStatus(&stored), "Completed ") {
		status = *stored.Status.Background
	}
	return status
}

func awaitTotals(b *testing.B, verdicts, failures int) {
	await(b, "the totals are right", func() bool {
		time.Sleep(time.Second)
		var stored v1alpha1.PolicyList
		e2e.Must(b, cluster.Client.List(b.Context(), &stored))
		var pass, fail int64
		for _, policy := range stored.Items {
			if strings.HasPrefix(describeStatus(&policy), "Completed ") {
				pass, fail = pass+policy.Status.Background.Pass, fail+policy.Status.Background.Fail
			}
		}
		return pass+fail == int64(verdicts) && fail == int64(failures)
	})
}

// startRun starts one run of all the policies at once, by a change to an exception that names them and covers
// nothing. It returns a function that waits for the end.
func startRun(b *testing.B) (finish func()) {
	last := statusOf(b, len(rules)-1).LastRunTime
	exception := &v1alpha1.PolicyException{
		Spec: v1alpha1.PolicyExceptionSpec{
			Reason: "a benchmark",
			Images: []string{fmt.Sprint("unused:", time.Now().UnixNano())},
		},
	}
	exception.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.PolicyExceptionKind))
	exception.Name = "nothing"
	for i := range rules {
		exception.Spec.Policies = append(exception.Spec.Policies, fmt.Sprintf("rule-%02d", i))
	}
	stored := &v1alpha1.PolicyException{}
	if err := cluster.Client.Get(b.Context(), client.ObjectKeyFromObject(exception), stored); err != nil {
		e2e.Must(b, cluster.Client.Create(b.Context(), exception))
	} else {
		changed := stored.DeepCopy()
		changed.Spec = exception.Spec
		e2e.Must(b, cluster.Client.Patch(b.Context(), changed, client.MergeFrom(stored)))
	}
	return func() {
		await(b, "the run ends", func() bool { return last.Before(statusOf(b, len(rules)-1).LastRunTime) })
	}
}

// medianRun returns the seconds that a run takes, and those that the server spends on the processor.
func medianRun(b *testing.B) (seconds, cpu float64) {
	var times, cpus []float64
	for range 3 {
		time.Sleep(settleTime)
		began, spent := time.Now(), metric(b, "process_cpu_seconds_total")
		startRun(b)()
		times, cpus =
			append(times, time.Since(began).Seconds()), append(cpus, metric(b, "process_cpu_seconds_total")-spent)
	}
	slices.Sort(times)
	slices.Sort(cpus)
	return times[1], cpus[1]
}

// admissionDuring times dry-run creates of a Pod, one at a time, through the API server and all the policies.
func admissionDuring(b *testing.B, work func()) []time.Duration {
	pod, answered := newBenchPod(b, benchNamespace(0)), metric(b, "belay_admission_requests_total", `result="allowed"`)
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	timed := make(chan []time.Duration, 1)
	go func() {
		var times []time.Duration
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			began := time.Now()
			if err := cluster.Client.Create(b.Context(), pod.DeepCopy(), client.DryRunAll); err != nil {
				b.Error(err)
			}
			times = append(times, time.Since(began))
		}
		timed <- times
	}()
	work()
	stop()
	times := <-timed
	if metric(b, "belay_admission_requests_total", `result="allowed"`)-answered < float64(len(times)) {
		b.Fatal("some of the creates did not reach Belay")
	}
	return times
}

func p99(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)*99/100].Round(10 * time.Microsecond)
}

// slowestChange makes a Pod fail and pass twice, and returns the longest that a change took to be counted.
func slowestChange(b *testing.B, pods int) (seconds float64) {
	pod := newBenchPod(b, benchNamespace(0))
	e2e.Must(b, cluster.Client.Get(b.Context(), client.ObjectKey{Namespace: pod.Namespace, Name: "web-000001"}, pod))
	for _, broken := range []int{1, 0, 1, 0} {
		pod.Spec.Containers[0].Image = []string{"registry", "elsewhere"}[broken] + ".example/web:1.2.3"
		began := time.Now()
		e2e.Must(b, cluster.Client.Update(b.Context(), pod))
		await(b, "the change shows", func() bool {
			var report reportsv1alpha1.Report
			e2e.Must(b,
				cluster.Client.Get(b.Context(), client.ObjectKey{Namespace: pod.Namespace, Name: "belay"}, &report))
			return len(report.Results) == podsPerNamespace/badEvery+broken &&
				statusOf(b, 0).Fail == int64(pods/badEvery+broken)
		})
		seconds = max(seconds, time.Since(began).Seconds())
	}
	return seconds
}

package faults

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay-k8s/belay/test/e2e"
)

// refusedUpdate is the review of a change to a locked object that has the given number of list items.
func refusedUpdate(items int) []byte {
	const object = `{"metadata": {"annotations": {"belay.dev/create-only": "true"}}, "spec": [%s%d]}`
	list := strings.Repeat(`{"name": "item", "value": [1, 2]},`, items)
	return fmt.Appendf(nil, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"request": {"uid": "u", "name": "a", "operation": "UPDATE", "oldObject": `+
		object+`, "object": `+object+`}}`, list, 1, list, 2)
}

func TestOverloadIsAnsweredOrShedWithinTheMemoryLimit(t *testing.T) {
	replica := twoReplicas(t)[0]
	traffic := startTraffic(t, e2e.Write{Send: func(context.Context) error { return replica.Probe("/readyz") }})

	// Clients that announce a large review, send a part of it, and fall silent.
	const halfSent = 200
	var clients sync.WaitGroup
	for range halfSent {
		connection, err := tls.Dial("tcp", replica.WebhookAddress, direct)
		e2e.Must(t, err)
		fmt.Fprintf(connection, "POST /validate-locks?timeout=5s HTTP/1.1\r\nHost: belay\r\n"+
			"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
			60<<20, refusedUpdate(100))
		e2e.Must(t, connection.SetReadDeadline(time.Now().Add(2*time.Minute)))
		clients.Go(func() {
			defer connection.Close()
			// The server closes the connection. It has one second to send a 400 first, which a busy machine may miss.
			answer, err := io.ReadAll(connection)
			if os.IsTimeout(err) || len(answer) > 0 && !bytes.HasPrefix(answer, []byte("HTTP/1.1 400")) {
				t.Errorf("a half-sent request got %q, %v", answer, err)
			}
		})
	}

	// Sixteen connections keep the server busy, and this opens ten times as many. A third of them send objects of 1.5
	// MiB. They ask for the longest timeout, so that a late answer on a busy machine is not mistaken for load shedding.
	client := directClient(t)
	var judged, shed atomic.Int64
	small, large := refusedUpdate(200), refusedUpdate(45000)
	for i := range 160 {
		review, rounds := small, 40
		if i%3 == 0 {
			review, rounds = large, 3
		}
		clients.Go(func() {
			for range rounds {
				status, answer, err := post(t.Context(), client,
					"https://"+replica.WebhookAddress+"/validate-locks?timeout=30s", review)
				switch {
				case err == nil && status == http.StatusOK && bytes.Contains(answer, []byte(`"allowed":false`)):
					judged.Add(1)
				// A client that is shed while it is still sending sees a connection reset.
				case len(review) == len(large) && (err != nil || status == http.StatusServiceUnavailable):
					shed.Add(1)
				default:
					t.Errorf("a review of %d bytes got %d %q, %v", len(review), status, answer, err)
					return
				}
			}
		})
	}
	clients.Wait()
	traffic.StopWithNoFailedCall(t)

	counted, err := replica.Metric("belay_admission_requests_total", `result="shed"`)
	e2e.Must(t, err)
	t.Logf("%d reviews judged, %d shed", judged.Load(), shed.Load())
	if shed.Load() == 0 || int64(counted) != shed.Load() {
		t.Errorf("clients saw %d requests shed, and the server counted %v: want the same, and some",
			shed.Load(), counted)
	}
	if malformed, err := replica.Metric("belay_admission_requests_total", `result="malformed"`); err != nil ||
		malformed < halfSent {
		t.Errorf("the server gave up on %v requests, %v; want at least the %d that were half sent",
			malformed, err, halfSent)
	}
	wantWithinMemoryLimit(t, replica)
}

var direct = &tls.Config{InsecureSkipVerify: true}

// directClient reaches replicas without the API server.
func directClient(t *testing.T) *http.Client {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: direct, MaxIdleConnsPerHost: 200}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func post(ctx context.Context, client *http.Client, url string, body []byte) (int, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

func wantWithinMemoryLimit(t *testing.T, replica *e2e.Replica) {
	t.Helper()
	deployment, err := cluster.Clientset.AppsV1().Deployments(e2e.Namespace).Get(t.Context(),
		"belay", metav1.GetOptions{})
	e2e.Must(t, err)
	if peak, limit := peakMemory(
		t, replica,
	), deployment.Spec.Template.Spec.Containers[0].Resources.Limits.Memory(); peak > limit.Value() {
		t.Errorf("a kubelet would have killed it: it took %d MiB, and its limit is %s", peak>>20, limit)
	}
}

func peakMemory(t *testing.T, replica *e2e.Replica) int64 {
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", replica.PID()))
	e2e.Must(t, err)
	kibibytes, err := strconv.ParseInt(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 10, 64)
	e2e.Must(t, err)
	t.Logf("peak memory: %d MiB", kibibytes>>10)
	return kibibytes << 10
}

func TestHugeLongAndDeepObjectsGetTheirVerdicts(t *testing.T) {
	twoReplicas(t)
	cluster.Kubectl(t.Context(), `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Blob, plural: blobs}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object,
      properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true, x-kubernetes-map-type: atomic}}}}`,
		"apply", "-f", "-").Succeeds(t)
	e2e.Eventually(t, "the kind is served", func() error { return kubectl(t, "get blobs").Err() })
	traffic := startTraffic(t)
	for name, value := range map[string]string{
		"huge": `"` + strings.Repeat("x", 1400<<10) + `%d"`,
		"long": `[` + strings.Repeat(`{"name": "item", "value": 1},`, 5000) + `%d]`,
		"deep": strings.Repeat(`{"a":`, 2000) + `%d` + strings.Repeat(`}`, 2000),
	} {
		const path = "/apis/example.com/v1/blobs"
		e2e.Must(t, cluster.Clientset.RESTClient().Post().AbsPath(path).
			SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil,
			`{"apiVersion": "example.com/v1", "kind": "Blob", "metadata": {"name": %q,
				"annotations": {"belay.dev/create-only": "true"}}, "spec": {"value": `+value+`}}`,
			name, 1)).Do(t.Context()).Error())
		for last, refused := range map[int]bool{1: false, 2: true} {
			err := cluster.Clientset.RESTClient().Patch(types.MergePatchType).AbsPath(path, name).
				Body(fmt.Appendf(nil, `{"spec": {"value": `+value+`}}`, last)).Do(t.Context()).Error()
			if (err != nil) != refused || refused && !strings.Contains(err.Error(), "changes spec.value") {
				t.Errorf("%s: got %v, want refused = %v", name, err, refused)
			}
		}
	}
	traffic.Stop(t)
}

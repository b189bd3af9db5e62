package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay-k8s/belay/test/e2e"
)

// service is five objects of a typical application.
const service = `apiVersion: v1
kind: ServiceAccount
metadata: {name: NAME}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: NAME}
data: {LOG_LEVEL: info, REGION: north}
---
apiVersion: v1
kind: Secret
metadata: {name: NAME}
stringData: {token: not-a-real-token}
---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec: {selector: {app: NAME}, ports: [{name: http, port: 80, targetPort: http}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, labels: {app: NAME}}
spec:
  replicas: 2
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      serviceAccountName: NAME
      containers:
      - name: app
        image: registry.example/NAME:1.0.0
        ports: [{name: http, containerPort: 8080}]
        envFrom: [{configMapRef: {name: NAME}}, {secretRef: {name: NAME}}]
        resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
        readinessProbe: {httpGet: {path: /ready, port: http}}
---
`

// BenchmarkCheck runs check and kubectl's own dry run in turn, on new objects in a
// namespace that exists. Only check also dry-runs each Deployment's Pod.
func BenchmarkCheck(b *testing.B) {
	namespace, cache := cluster.NewNamespace(b, nil), b.TempDir()
	write := func(objects int) string {
		var text strings.Builder
		for i := range objects / 5 {
			text.WriteString(strings.ReplaceAll(service, "NAME", fmt.Sprint("app-", i)))
		}
		path := filepath.Join(b.TempDir(), "bundle.yaml")
		e2e.Must(b, os.WriteFile(path, []byte(text.String()), 0o600))
		return path
	}
	run := func(program string, args ...string) (seconds, mebibytes float64) {
		command := exec.CommandContext(b.Context(), program,
			append(args, "--kubeconfig", cluster.Kubeconfig, "--cache-dir", cache, "-n", namespace)...)
		start := time.Now()
		if printed, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%.2000s", command, err, printed)
		}
		peak := float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
		if runtime.GOOS == "darwin" {
			peak /= 1024 // it counts bytes
		}
		return time.Since(start).Seconds(), peak
	}
	kubectl := func(file string) float64 {
		seconds, _ := run(cluster.Program("kubectl"), "apply", "--server-side", "--dry-run=server", "-f", file)
		return seconds
	}
	small, large := write(500), write(5000)
	kubectl(write(5)) // fills its discovery and OpenAPI caches

	const rounds = 3
	var theirs, ours, oursLarge, peak float64
	for b.Loop() {
		for range rounds {
			theirs += kubectl(small) / rounds
			seconds, _ := run(binary, "check", "-f", small)
			ours += seconds / rounds
		}
		seconds, mebibytes := run(binary, "check", "-f", large)
		oursLarge, peak = oursLarge+seconds, max(peak, mebibytes)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(theirs/float64(b.N), "s/kubectl-500")
	b.ReportMetric(ours/float64(b.N), "s/check-500")
	b.ReportMetric(theirs/ours, "kubectl/check")
	b.ReportMetric(oursLarge/ours, "5000/500")
	b.ReportMetric(peak, "MiB-5000")
}

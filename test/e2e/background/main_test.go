// Package background tests background runs on a real control plane.
//
// Tests that stop a server or remove the reports' CRDs do not call t.Parallel, and so run alone.
package background

import (
	"context"
	"errors"
	"flag"
	"log"
	"testing"

	reportsv1alpha1 "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

// noDrain lets a replica stop at once.
const noDrain = "--shutdown-delay=0s"

var (
	cluster  *e2e.Cluster
	manyPods = flag.Int("pods", 0,
		"The number of Pods for the benchmark, which then runs without the controller manager.")
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "12"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	e2e.Main(m, &cluster, start, e2e.Options{NoControllers: *manyPods > 0})
}

func start(ctx context.Context, options e2e.Options) (*e2e.Cluster, error) {
	_, err := e2e.Build("webhook")
	if err := errors.Join(
		err, v1alpha1.AddToScheme(scheme.Scheme), reportsv1alpha1.Install(scheme.Scheme),
	); err != nil {
		return nil, err
	}
	c, err := e2e.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	if err = installReports(ctx, c); err == nil {
		err = c.Install(ctx, e2e.Overlay("standalone"), noDrain)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

func installReports(ctx context.Context, c *e2e.Cluster) error {
	return c.Kubectl(ctx, "", "apply", "-k", e2e.Overlay("components/reports")).Err()
}

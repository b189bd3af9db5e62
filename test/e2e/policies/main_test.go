// Package policies tests Policies and PolicyExceptions on a real control plane.
//
// Tests that stop a server, or count calls and writes, do not call t.Parallel, and so run alone.
package policies

import (
	"context"
	"flag"
	"log"
	"testing"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay-k8s/belay/api/v1alpha1"
	"github.com/belay-k8s/belay/test/e2e"
)

// noDrain lets a replica stop at once.
const noDrain = "--shutdown-delay=0s"

var cluster *e2e.Cluster

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	e2e.Main(m, &cluster, start, e2e.Options{
		MutatingPolicies: true, APIServerFlags: []string{"--authorization-mode=Node"},
	})
}

func start(ctx context.Context, options e2e.Options) (*e2e.Cluster, error) {
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		return nil, err
	}
	if _, err := e2e.Build("webhook"); err != nil {
		return nil, err
	}
	c, err := e2e.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := c.Install(ctx, e2e.Overlay("standalone"), noDrain); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

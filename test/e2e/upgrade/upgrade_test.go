package upgrade

import (
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
	"github.com/belay-k8s/belay/test/released"
)

// The steps build on each other, so they are one test. Its subtests only compare.
func TestAClusterIsUpgradedAndRolledBack(t *testing.T) {
	t.Parallel()
	release, checkout := released.Source(t), e2e.Checkout()
	c := startCluster(t)
	c.install(t, release)
	stored := c.storedObjects(t)
	plugin := c.runPlugin(t, release)
	for i, command := range pluginCommands {
		command.RequireShown(t, plugin[i])
	}

	// An upgrade takes the server first, and then the policies.
	paths := c.webhookPaths(t)
	traffic := c.StartTraffic(t, c.writes(t)...)
	routes, metrics := c.routes(t, paths), c.releasedMetrics(t)
	c.applyOverlay(t, checkout)
	c.replaceReplicas(t, checkout)
	t.Run("no route goes", func(t *testing.T) { released.RequireKept(t, routes, c.routes(t, paths)) })
	t.Run("no metric goes", func(t *testing.T) { c.awaitMetrics(t, metrics) })
	t.Run("the upgrade loses nothing", func(t *testing.T) { c.requireStored(t, stored) })
	c.applyLibrary(t, checkout)
	t.Run("the upgrade fails no write", func(t *testing.T) { traffic.StopWithNoFailedCall(t) })

	t.Run("the released plugin works with the new server", func(t *testing.T) { c.requirePlugin(t, release, plugin) })
	t.Run("the new plugin keeps its output", func(t *testing.T) { c.requirePlugin(t, checkout, plugin) })

	// A rollback goes the other way.
	traffic = c.StartTraffic(t, c.writes(t)...)
	c.applyLibrary(t, release)
	c.applyOverlay(t, release)
	c.replaceReplicas(t, release)
	c.awaitReady(t)
	t.Run("the rollback fails no write", func(t *testing.T) { traffic.StopWithNoFailedCall(t) })
	t.Run("the rollback loses nothing", func(t *testing.T) { c.requireStored(t, stored) })
}

// install sets up two replicas, locked objects, the library and exceptions.
func (c cluster) install(t *testing.T, source e2e.Source) {
	t.Helper()
	c.applyOverlay(t, source)
	c.startReplica(t, source)
	c.startReplica(t, source)
	e2e.Must(t, c.AwaitEnforcing(t.Context()))
	// A Pod is refused until its new namespace has a service account.
	e2e.Eventually(t, "the objects are stored", func() error {
		return c.Kubectl(t.Context(), "", "apply", "-f", "testdata/objects.yaml").Err()
	})
	e2e.Eventually(t, "the other namespace takes Pods", func() error {
		return c.Kubectl(t.Context(), "", "get", "-n", "legacy", "serviceaccount/default").Err()
	})
	c.kubectl(t, "apply -f testdata/exceptions.yaml")
	c.applyLibrary(t, source)
}

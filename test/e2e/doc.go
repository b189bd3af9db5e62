// Package e2e runs Belay on a real control plane, for the tests, the demo and the benchmarks.
//
// It starts etcd, kube-apiserver and kube-controller-manager on loopback, applies a shipped overlay
// unchanged, and runs the built server with the Deployment's arguments and its ServiceAccount's token.
// There is no kubelet and no kube-proxy: a [Replica] stands in for a Pod, and the API server reaches the
// Service through a small proxy that balances over the replicas that are ready.
//
// Each folder below is a test package that shares one cluster, started by [Main]. Only upgrade starts its own, to run
// the [Released] source beside the checkout.
package e2e

package server

import (
	"context"
	"os"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=belay-system,resources=leases,verbs=create
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=belay-system,resources=leases,resourceNames=belay,verbs=get;update

// The timing is that of the control plane's own elections.
const (
	leaseName     = "belay"
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

// A duty is work for the leader. It returns when ctx ends, and is called again in any later term.
type duty func(ctx context.Context)

// election stands in for the manager's own, which ends the process when the Lease is lost. An API
// server that is away for ten seconds would then take a replica of the webhook down with it.
type election struct {
	lock   resourcelock.Interface
	duties []duty
}

func newElection(mgr manager.Manager, namespace string, duties ...duty) (*election, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	config := rest.CopyConfig(mgr.GetConfig())
	config.Timeout = renewDeadline / 2 // One call that hangs must not cost the Lease.
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &election{duties: duties, lock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: leaseName},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())},
	}}, nil
}

// NeedLeaderElection tells the manager that every replica stands for election.
func (e *election) NeedLeaderElection() bool { return false }

// Start stands for election again and again, until ctx ends.
func (e *election) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithName("leader"))
	for ctx.Err() == nil {
		if err := e.term(ctx); err != nil {
			return err
		}
	}
	return nil
}

// term waits for the Lease, and does the duties until it is lost or ctx ends.
func (e *election) term(ctx context.Context) error {
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e.lock, Name: leaseName, ReleaseOnCancel: true,
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(office context.Context) { won <- office },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	// The Lease is released only after the duties have stopped, so that a successor never overlaps them.
	candidacy, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	var electing sync.WaitGroup
	electing.Go(func() { elector.Run(candidacy) })
	defer electing.Wait()
	defer withdraw()

	select {
	case <-ctx.Done():
	case office := <-won:
		office, resign := context.WithCancel(office)
		defer resign()
		defer context.AfterFunc(ctx, resign)()
		var working sync.WaitGroup
		for _, duty := range e.duties {
			working.Go(func() { duty(office) })
		}
		working.Wait()
		log.FromContext(ctx).Info("no longer the leader")
	}
	return nil
}

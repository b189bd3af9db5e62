package server

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/server/catalog"
)

const (
	// pause follows each pass, so that a burst of changes is a few writes, and another writer of the
	// same fields starts no hot loop.
	pause      = 100 * time.Millisecond
	retryAfter = 2 * time.Second
)

// leader registers the policies' webhook entries, and then says in each status how that went.
type leader struct {
	catalog   *catalog.Catalog
	registrar *registrar
}

// lead runs for one term of office.
func lead(ctx context.Context, policies *catalog.Catalog) {
	l := &leader{catalog: policies, registrar: newRegistrar(policies.Clients.Dynamic)}
	l.registrar.watch(ctx)
	for {
		policiesChanged, entriesChanged := l.catalog.Changed.Next(), l.registrar.changed.Next()
		var again <-chan time.Time
		if state := l.catalog.Current(); state != nil && l.registrar.loaded() {
			wait, err := l.reconcile(ctx, state)
			if err != nil && ctx.Err() == nil {
				wait = retryAfter
				if !apierrors.IsConflict(err) {
					log.FromContext(ctx).Error(err, "could not reconcile; retrying")
				}
			}
			again = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return
		case <-policiesChanged:
		case <-entriesChanged:
		case <-again:
		}
		time.Sleep(pause)
	}
}

// reconcile returns how long its work holds if nothing changes.
func (l *leader) reconcile(ctx context.Context, state *catalog.State) (time.Duration, error) {
	unregistered, registerErr := l.registrar.register(ctx, state)
	if apierrors.IsConflict(registerErr) {
		return 0, registerErr // The watch brings the other write, and another pass with it.
	}
	policiesErr := l.reportPolicies(ctx, state, unregistered)
	wait, exceptionsErr := l.reportExceptions(ctx, state, time.Now())
	return wait, errors.Join(registerErr, policiesErr, exceptionsErr)
}

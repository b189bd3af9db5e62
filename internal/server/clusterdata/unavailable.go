package clusterdata

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// The reasons of the condition Ready that other packages act on.
const (
	Loading      = "Loading"
	DataTooLarge = "DataTooLarge"
)

// Unavailable says why objects cannot be read, and what to do about it.
type Unavailable struct {
	// Reason suits a condition: Loading, DataTooLarge, KindNotFound, PermissionMissing or LoadFailed.
	Reason  string
	Message string
}

func (u *Unavailable) Error() string { return u.Message }

// explain returns nil for no error.
func (w *queryWatch) explain(err error) *Unavailable {
	if err == nil {
		return nil
	}
	kind := fmt.Sprintf("%s (%s)", w.query.Kind.Kind, w.query.Kind.GroupVersion())
	found := w.resource.Load()
	switch {
	case errors.Is(err, mirror.ErrLoading):
		return &Unavailable{Loading, "Belay is still loading the objects of kind " + kind}
	case errors.Is(err, errTooLarge):
		return &Unavailable{DataTooLarge, fmt.Sprintf(
			"the objects of kind %s do not fit in what is left of --data-memory-limit (%s): keep less of them with "+
				"a lookup's fields, select fewer by namespace or labels, or raise the limit",
			kind, resource.NewQuantity(w.watcher.budget.limit, resource.BinarySI))}
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return &Unavailable{
			"KindNotFound", "the cluster has no kind " + kind +
				": install its CRD, or correct apiVersion and kind in the policy",
		}
	case apierrors.IsForbidden(err) && found != nil:
		return &Unavailable{"PermissionMissing", fmt.Sprintf(
			"Belay may not read %s: grant list and watch on resource %q in API group %q with %s",
			kind, found.Name, w.query.Kind.Group, install.AggregatedRole)}
	case errors.Is(err, errClusterScoped):
		return &Unavailable{"LoadFailed", fmt.Sprintf("the kind %s %v", kind, err)}
	}
	return &Unavailable{"LoadFailed", fmt.Sprintf("Belay cannot load the objects of kind %s: %v", kind, err)}
}

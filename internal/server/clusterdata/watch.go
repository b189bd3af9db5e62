package clusterdata

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// maxLoadWait is how long after a watch starts that requests wait for it to load. After that they follow the policy's
// failurePolicy at once, so that a kind that is slow to list holds up no other policy.
const maxLoadWait = 3 * time.Second

// A queryWatch mirrors the objects that one query selects.
type queryWatch struct {
	*mirror.Mirror[map[string]any]
	key      policy.QueryKey
	resource atomic.Pointer[metav1.APIResource] // nil until the kind is found
	started  time.Time
	stop     context.CancelFunc
}

var errClusterScoped = errors.New("is cluster-scoped: remove the namespace from the policy")

func (w *queryWatch) open(ctx context.Context, clients Clients) (cache.ListerWatcherWithContext, error) {
	found, err := clients.ResourceFor(ctx, w.key.Kind)
	if err != nil {
		return nil, err
	}
	w.resource.Store(&found)
	if w.key.Namespace != "" && !found.Namespaced {
		return nil, errClusterScoped
	}
	resource := w.key.Kind.GroupVersion().WithResource(found.Name)
	filter := mirror.Filter{Name: w.key.Name, LabelSelector: w.key.Selector}
	if w.key.MetadataOnly {
		return mirror.Source(clients.Metadata.Resource(resource).Namespace(w.key.Namespace), filter), nil
	}
	return mirror.Source(clients.Dynamic.Resource(resource).Namespace(w.key.Namespace), filter), nil
}

func (w *queryWatch) convert(object runtime.Object) (map[string]any, error) {
	// kubectl's annotation would bring a Secret's data into a list of metadata.
	mirror.Trim(object)
	if whole, ok := object.(*unstructured.Unstructured); ok {
		return whole.Object, nil
	}
	object.GetObjectKind().SetGroupVersionKind(w.key.Kind)
	return runtime.DefaultUnstructuredConverter.ToUnstructured(object)
}

// await returns why the objects cannot be read, after giving a new watch a moment to load.
func (w *queryWatch) await(ctx context.Context) error {
	if w.Loading() {
		select {
		case <-w.Settled():
		case <-ctx.Done():
		case <-time.After(maxLoadWait - time.Since(w.started)):
		}
	}
	if unavailable := w.unavailable(); unavailable != nil {
		return unavailable
	}
	return nil
}

// Unavailable says why objects cannot be read, and what to do about it.
type Unavailable struct {
	// Reason suits a condition: Loading, KindNotFound, PermissionMissing or LoadFailed.
	Reason  string
	Message string
}

func (u *Unavailable) Error() string { return u.Message }

func (w *queryWatch) unavailable() *Unavailable {
	err := w.Err()
	if err == nil {
		return nil
	}
	kind := fmt.Sprintf("%s (%s)", w.key.Kind.Kind, w.key.Kind.GroupVersion())
	resource := w.resource.Load()
	switch {
	case errors.Is(err, mirror.ErrLoading):
		return &Unavailable{"Loading", "Belay is still loading the objects of kind " + kind}
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return &Unavailable{
			"KindNotFound", "the cluster has no kind " + kind +
				": install its CRD, or correct apiVersion and kind in the policy",
		}
	case apierrors.IsForbidden(err) && resource != nil:
		return &Unavailable{"PermissionMissing", fmt.Sprintf(
			"Belay may not read %s: grant list and watch on resource %q in API group %q with %s",
			kind, resource.Name, w.key.Kind.Group, install.AggregatedRole)}
	case errors.Is(err, errClusterScoped):
		return &Unavailable{"LoadFailed", fmt.Sprintf("the kind %s %v", kind, err)}
	}
	return &Unavailable{"LoadFailed", fmt.Sprintf("Belay cannot load the objects of kind %s: %v", kind, err)}
}

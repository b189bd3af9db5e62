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

	"github.com/belay-k8s/belay/internal/server/mirror"
)

// loadPatience is for how long after a feed starts that requests wait for it. Past that they follow
// the policy's failurePolicy at once, so that a kind that is slow to list holds up no other policy.
const loadPatience = 3 * time.Second

// feed is the watch behind one query.
type feed struct {
	*mirror.Mirror[map[string]any]
	key      feedKey
	resource atomic.Pointer[metav1.APIResource] // nil until the kind is found
	started  time.Time
	stop     context.CancelFunc
}

func (f *Feeder) start(ctx context.Context, key feedKey) *feed {
	ctx, stop := context.WithCancel(ctx)
	feed := &feed{key: key, started: time.Now(), stop: stop}
	feed.Mirror = mirror.New(mirror.Config[map[string]any]{
		Name:     key.kind.GroupKind().String(),
		Open:     func(ctx context.Context) (cache.ListerWatcher, error) { return feed.open(ctx, f.Clients) },
		Keep:     feed.keep,
		OnChange: f.OnChange,
		OnHealth: f.OnHealth,
	})
	go feed.Run(ctx)
	return feed
}

var errClusterScoped = errors.New("is cluster-scoped: remove the namespace from the policy")

func (f *feed) open(ctx context.Context, clients Clients) (cache.ListerWatcher, error) {
	found, err := clients.ResourceFor(ctx, f.key.kind)
	if err != nil {
		return nil, err
	}
	f.resource.Store(&found)
	if f.key.namespace != "" && !found.Namespaced {
		return nil, errClusterScoped
	}
	resource := f.key.kind.GroupVersion().WithResource(found.Name)
	filter := mirror.Filter{Name: f.key.name, LabelSelector: f.key.selector}
	if f.key.metadataOnly {
		return mirror.Source(clients.Metadata.Resource(resource).Namespace(f.key.namespace), filter), nil
	}
	return mirror.Source(clients.Dynamic.Resource(resource).Namespace(f.key.namespace), filter), nil
}

func (f *feed) keep(object runtime.Object) (map[string]any, error) {
	// kubectl's annotation would bring a Secret's data into a list of metadata.
	mirror.Trim(object)
	if whole, ok := object.(*unstructured.Unstructured); ok {
		return whole.Object, nil
	}
	object.GetObjectKind().SetGroupVersionKind(f.key.kind)
	return runtime.DefaultUnstructuredConverter.ToUnstructured(object)
}

// await returns the feed's problem, after giving a new feed a moment to load.
func (f *feed) await(ctx context.Context) error {
	if errors.Is(f.Err(), mirror.ErrLoading) {
		select {
		case <-f.Settled():
		case <-ctx.Done():
		case <-time.After(loadPatience - time.Since(f.started)):
		}
	}
	return f.problem()
}

// Unavailable says why objects cannot be read, and what to do about it.
type Unavailable struct {
	// Reason suits a condition: Loading, KindNotFound, PermissionMissing or LoadFailed.
	Reason  string
	Message string
}

func (u *Unavailable) Error() string { return u.Message }

func (f *feed) problem() error {
	err := f.Err()
	if err == nil {
		return nil
	}
	kind := fmt.Sprintf("%s (%s)", f.key.kind.Kind, f.key.kind.GroupVersion())
	resource := f.resource.Load()
	switch {
	case errors.Is(err, mirror.ErrLoading):
		return &Unavailable{"Loading", "Belay is still loading the objects of kind " + kind}
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return &Unavailable{"KindNotFound", "the cluster has no kind " + kind + ": install its CRD, or correct apiVersion and kind in the policy"}
	case apierrors.IsForbidden(err) && resource != nil:
		return &Unavailable{"PermissionMissing", fmt.Sprintf(
			`Belay may not read %s: grant list and watch on resource %q in API group %q with a ClusterRole labelled belay.dev/aggregate-to-belay: "true"`,
			kind, resource.Name, f.key.kind.Group)}
	case errors.Is(err, errClusterScoped):
		return &Unavailable{"LoadFailed", fmt.Sprintf("the kind %s %v", kind, err)}
	}
	return &Unavailable{"LoadFailed", fmt.Sprintf("Belay cannot load the objects of kind %s: %v", kind, err)}
}

package locks

import (
	"context"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/plugin/enforcement"
	"github.com/belay-k8s/belay/internal/plugin/kube"
)

var (
	replicaSets = kube.Resource{
		GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("replicasets"), Kind: "ReplicaSet",
		Namespaced: true,
	}
	revisions = kube.Resource{
		GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("controllerrevisions"), Kind: "ControllerRevision",
		Namespaced: true,
	}

	// copiedTo says where a workload's controller copies its annotations. From a ReplicaSet, a rollback
	// copies them back.
	copiedTo = map[schema.GroupKind]kube.Resource{
		{Group: "apps", Kind: "Deployment"}:  replicaSets,
		{Group: "apps", Kind: "StatefulSet"}: revisions,
		{Group: "apps", Kind: "DaemonSet"}:   revisions,
	}
)

// controllerTimeout bounds the wait for a controller, which may be down, to see a change.
const controllerTimeout = 10 * time.Second

// An Editor changes the locks on the objects in its Lister's namespace, and on cluster-scoped objects.
type Editor struct {
	kube.Lister
	DryRun bool
	// Report is called for each object, and for each copy that needed a change.
	Report func(Change)
}

// A Change is what became of one object.
type Change struct {
	kube.Object
	Copy, Changed bool
	Warnings      []string
}

// A Target is a stored object.
type Target struct {
	Resource kube.Resource
	*unstructured.Unstructured
}

func (t Target) ref() kube.Ref {
	return kube.Ref{Resource: t.Resource.GroupVersionResource, Namespace: t.GetNamespace(), Name: t.GetName()}
}

// Find reads an object.
func (e *Editor) Find(ctx context.Context, resource kube.Resource, name string) (Target, error) {
	ref := kube.Ref{Resource: resource.GroupVersionResource, Name: name}
	if resource.Namespaced {
		ref.Namespace = e.Namespace
	}
	object, err := e.Client.Get(ctx, ref)
	if object == nil && err == nil {
		err = apierrors.NewNotFound(resource.GroupResource(), name)
	}
	return Target{resource, &unstructured.Unstructured{Object: object}}, err
}

// Lock locks an object and its copies. The object keeps any option that is not given.
func (e *Editor) Lock(ctx context.Context, target Target, options map[string]string) error {
	scope, err := enforcement.ReadLockScope(ctx, e.Client)
	if err != nil {
		return err
	}
	if err := checkLockable(target.Resource, target, scope); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	wanted := pick(target.GetAnnotations(), lock.OwnAnnotations)
	maps.Copy(wanted, options)
	wanted[lock.CreateOnlyAnnotation] = "true"
	return e.setWithCopies(ctx, target, wanted)
}

// Unlock takes every lock annotation off an object and its copies, so that the next apply of a manifest
// that has them locks it again.
func (e *Editor) Unlock(ctx context.Context, target Target) error {
	return e.setWithCopies(ctx, target, nil)
}

func (e *Editor) setWithCopies(ctx context.Context, target Target, wanted map[string]string) error {
	change, err := e.set(ctx, target, wanted)
	if err != nil {
		return err
	}
	e.Report(change)
	resource, copied := copiedTo[target.GroupVersionKind().GroupKind()]
	if !copied {
		return nil
	}
	if change.Changed && !e.DryRun {
		e.awaitController(ctx, target)
	}
	return e.Each(ctx, resource, true, func(object map[string]any) error {
		owned := Target{resource, &unstructured.Unstructured{Object: object}}
		if !metav1.IsControlledBy(owned, target) {
			return nil
		}
		change, err := e.set(ctx, owned, wanted)
		change.Copy = true
		if err == nil && change.Changed {
			e.Report(change)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("its copy %s: %w", change.Object, err)
		}
		return nil
	})
}

// set makes an object's lock annotations the wanted ones.
func (e *Editor) set(ctx context.Context, target Target, wanted map[string]string) (Change, error) {
	current := pick(target.GetAnnotations(), lock.OwnAnnotations)
	change := Change{Object: target.Resource.Identify(target), Changed: !maps.Equal(current, wanted)}
	if !change.Changed {
		return change, nil
	}
	values := map[string]any{}
	for _, key := range lock.OwnAnnotations {
		if value, keep := wanted[key]; keep {
			values[key] = value
		} else if _, drop := current[key]; drop || key == lock.CreateOnlyAnnotation {
			values[key] = nil
		}
	}
	steps := []map[string]any{values}
	if len(wanted) == 0 && lock.LockedBy(current) != "" {
		// First only turn the lock off. Belay allows that update whatever another webhook adds to it, and
		// on-update: ignore does not undo it. A dry run stores nothing, so its second step would still meet the lock.
		steps = []map[string]any{{lock.CreateOnlyAnnotation: "false"}, values}
		if e.DryRun {
			steps = steps[:1]
		}
	}
	for _, annotations := range steps {
		patch := map[string]any{"metadata": map[string]any{"uid": target.GetUID(), "annotations": annotations}}
		answer, err := e.Client.Patch(ctx, target.ref(), types.MergePatchType, patch, kube.Write{
			Manager: kube.PluginManager, DryRun: e.DryRun,
		})
		if err != nil {
			return change, err
		}
		change.Warnings = append(change.Warnings, answer.Warnings...)
		if (lock.LockedBy(lock.Annotations(answer.Object)) == "") != (len(wanted) == 0) {
			return change, apierrors.NewBadRequest(fmt.Sprintf("admission took the change back: %v", answer.Warnings))
		}
	}
	return change, nil
}

// awaitController waits until the controller has seen the change, or it could overwrite the copies with old values.
func (e *Editor) awaitController(ctx context.Context, target Target) {
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, controllerTimeout, true,
		func(ctx context.Context) (bool, error) {
			object, err := e.Client.Get(ctx, target.ref())
			observed := jsonvalue.At[int64](object, "status", "observedGeneration")
			return observed == 0 || observed >= jsonvalue.At[int64](object, "metadata", "generation"), err
		})
}

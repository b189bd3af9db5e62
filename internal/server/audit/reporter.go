package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	reportsv1alpha1 "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// A server-side apply names the object that it creates, so resourceNames can limit create too.
// +kubebuilder:rbac:groups=openreports.io,resources=reports;clusterreports,resourceNames=belay,verbs=list;watch;create;patch;delete

// A reportKind is Reports or ClusterReports: the metadata of those that Belay wrote, and a client to write them.
type reportKind struct {
	*mirror.Mirror[*metav1.PartialObjectMetadata]
	client metadata.Getter
}

// A reportState is what is known of one namespace's report.
type reportState struct {
	// digest is that of the report built from this revision of the results. It is empty if there should be no report.
	revision int64
	digest   string
	// uid and generation are those of the report when it was last correct. A later generation is someone's edit.
	uid        types.UID
	generation int64
}

// A reporter keeps a Report in each namespace where a policy matches something, and a ClusterReport for
// what is in none. While their CRDs are missing it does nothing.
type reporter struct {
	catalog                 *catalog.Catalog
	results                 *resultStore
	ownNamespace            string
	reports, clusterReports reportKind
	states                  map[string]*reportState
	writeGaps               *flowcontrol.Backoff

	mu sync.Mutex
	// writeErrors says, by namespace, why a report is not current.
	writeErrors map[string]error
}

func newReporter(policies *catalog.Catalog, results *resultStore, ownNamespace string) *reporter {
	newKind := func(name string) reportKind {
		resource := schema.GroupVersion(reportsv1alpha1.GroupVersion).WithResource(name)
		client := policies.Clients.Metadata.Resource(resource)
		return reportKind{
			mirror.Typed[metav1.PartialObjectMetadata](resource.GroupResource().String(), client,
				mirror.Filter{Name: install.Name}, nil), client,
		}
	}
	return &reporter{
		catalog: policies, results: results, ownNamespace: ownNamespace, reports: newKind("reports"),
		clusterReports: newKind("clusterreports"),
		states:         map[string]*reportState{}, writeErrors: map[string]error{},
		writeGaps: flowcontrol.NewBackOff(writeGap, maxWriteGap),
	}
}

func (r *reporter) run(ctx context.Context) {
	go r.reports.Run(ctx)
	go r.clusterReports.Run(ctx)
	for ; ctx.Err() == nil; sleep(ctx, tick) {
		revisions := r.results.revisions()
		for _, stored := range slices.Concat(r.reports.List(""), r.clusterReports.List("")) {
			if _, wanted := revisions[stored.Namespace]; !wanted {
				revisions[stored.Namespace] = 0
			}
		}
		maps.DeleteFunc(r.states, func(namespace string, _ *reportState) bool {
			_, known := revisions[namespace]
			if !known {
				r.writeGaps.Reset(namespace)
				r.recordError(ctx, namespace, nil)
			}
			return !known
		})
		for namespace, revision := range revisions {
			if r.states[namespace] == nil {
				r.states[namespace] = &reportState{}
			}
			if !r.writeGaps.IsInBackOffSinceUpdate(namespace, time.Now()) {
				r.recordError(ctx, namespace, r.sync(ctx, namespace, r.states[namespace], revision))
			}
		}
	}
}

// sync makes a namespace's report agree with the results.
func (r *reporter) sync(ctx context.Context, namespace string, state *reportState, revision int64) error {
	kind := r.reports
	if namespace == "" {
		kind = r.clusterReports
	}
	if err := kind.Err(); err != nil {
		return err
	}
	stored, exists := kind.Get(namespace, install.Name)
	isCurrent := func() bool {
		if !exists {
			return state.digest == ""
		}
		edited := stored.UID == state.uid && stored.Generation > state.generation
		return state.digest != "" && stored.Annotations[digestAnnotation] == state.digest && !edited
	}
	var report *reportsv1alpha1.Report
	if revision != state.revision || !isCurrent() {
		state.revision = revision
		state.digest = ""
		report = buildReport(r.results, namespace)
		if report != nil {
			state.digest = report.Annotations[digestAnnotation]
		}
	}
	if isCurrent() {
		if exists {
			state.uid, state.generation = stored.UID, stored.Generation
		}
		return nil
	}
	// Scanners remove their results when leadership ends, so a write from then on would empty the report.
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := r.write(ctx, kind.client.Namespace(namespace), state, report)
	delayNextWrite(r.writeGaps, namespace, err)
	return err
}

func (r *reporter) write(
	ctx context.Context, reports metadata.ResourceInterface, state *reportState, report *reportsv1alpha1.Report,
) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if report == nil {
		return client.IgnoreNotFound(reports.Delete(ctx, install.Name, metav1.DeleteOptions{}))
	}
	// Uninstalling deletes Belay's namespace, and so the garbage collector deletes the reports.
	if own, ok := r.catalog.Namespaces.Get("", r.ownNamespace); ok {
		report.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "Namespace", Name: own.Name, UID: own.UID},
		}
	}
	written, err := reports.Patch(ctx, install.Name, types.ApplyPatchType, marshal(report), metav1.PatchOptions{
		FieldManager: fieldManager, Force: new(true),
	})
	if err == nil {
		state.uid, state.generation = written.UID, written.Generation
	}
	return err
}

// recordError keeps the first error that leaves a report out of date. It ignores those that mean only that the report's
// CRD or namespace is missing or being deleted.
func (r *reporter) recordError(ctx context.Context, namespace string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil, ctx.Err() != nil, errors.Is(err, mirror.ErrLoading), apierrors.IsNotFound(err),
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		delete(r.writeErrors, namespace)
	case r.writeErrors[namespace] == nil:
		r.writeErrors[namespace] = err
		log.FromContext(ctx).Info("cannot write a report; retrying", "namespace", namespace, "cause", err.Error())
	}
}

// failures names, by policy, the first report that has its results and is out of date.
func (r *reporter) failures() map[string]scanFailure {
	r.mu.Lock()
	defer r.mu.Unlock()
	failures := map[string]scanFailure{}
	for _, namespace := range slices.Sorted(maps.Keys(r.writeErrors)) {
		for _, policy := range r.results.policiesIn(namespace) {
			if _, found := failures[policy]; !found {
				failures[policy] = scanFailure{
					reportNotWritten, fmt.Sprintf("the report %s is out of date: %v",
						cache.NewObjectName(namespace, install.Name), r.writeErrors[namespace]),
				}
			}
		}
	}
	return failures
}

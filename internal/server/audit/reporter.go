package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	reportsv1alpha1 "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// Server-side apply names the object that it creates, so even that can be kept to Belay's own.
// +kubebuilder:rbac:groups=openreports.io,resources=reports;clusterreports,resourceNames=belay,verbs=list;watch;create;patch;delete

// A shelf is the stored reports of one kind, without their content.
type shelf struct {
	*mirror.Mirror[*metav1.PartialObjectMetadata]
	resource schema.GroupVersionResource
}

// A filing is what is known of one namespace's report.
type filing struct {
	cadence
	// digest is that of the ledger's revision, and empty if there should be no report.
	revision int64
	digest   string
	// uid and generation are those of the report when it was last right.
	uid        types.UID
	generation int64
}

// A reporter keeps a Report in each namespace where a policy matches something, and a ClusterReport for
// what is in none. While their CRDs are missing it does nothing.
type reporter struct {
	catalog                 *catalog.Catalog
	ledger                  *ledger
	ownNamespace            string
	reports, clusterReports shelf
	filings                 map[string]*filing

	mu sync.Mutex
	// failures says, by namespace, why a report is not current.
	failures map[string]error
}

func newReporter(policies *catalog.Catalog, verdicts *ledger, ownNamespace string) *reporter {
	follow := func(name string) shelf {
		resource := schema.GroupVersion(reportsv1alpha1.GroupVersion).WithResource(name)
		return shelf{resource: resource, Mirror: mirror.New(mirror.Config[*metav1.PartialObjectMetadata]{
			Name: resource.GroupResource().String(),
			Open: func(context.Context) (cache.ListerWatcher, error) {
				return mirror.Source(policies.Clients.Metadata.Resource(resource), mirror.Filter{Name: reportName}), nil
			},
			Keep: func(object runtime.Object) (*metav1.PartialObjectMetadata, error) {
				mirror.Trim(object)
				return object.(*metav1.PartialObjectMetadata), nil
			},
		})}
	}
	return &reporter{
		catalog: policies, ledger: verdicts, ownNamespace: ownNamespace, reports: follow("reports"), clusterReports: follow("clusterreports"),
		filings: map[string]*filing{}, failures: map[string]error{},
	}
}

func (r *reporter) run(ctx context.Context) {
	go r.reports.Run(ctx)
	go r.clusterReports.Run(ctx)
	for ; ctx.Err() == nil; sleep(ctx, tick) {
		revisions := r.ledger.revisions()
		for _, stored := range slices.Concat(r.reports.List(""), r.clusterReports.List("")) {
			if _, wanted := revisions[stored.Namespace]; !wanted {
				revisions[stored.Namespace] = 0
			}
		}
		maps.DeleteFunc(r.filings, func(namespace string, _ *filing) bool {
			_, known := revisions[namespace]
			if !known {
				r.note(ctx, namespace, nil)
			}
			return !known
		})
		for namespace, revision := range revisions {
			if r.filings[namespace] == nil {
				r.filings[namespace] = &filing{}
			}
			if f := r.filings[namespace]; f.due() {
				r.note(ctx, namespace, r.file(ctx, namespace, f, revision))
			}
		}
	}
}

// file makes a namespace's report agree with the ledger.
func (r *reporter) file(ctx context.Context, namespace string, f *filing, revision int64) error {
	from := r.reports
	if namespace == "" {
		from = r.clusterReports
	}
	if err := from.Err(); err != nil {
		return err
	}
	stored, exists := from.Get(namespace, reportName)
	isCurrent := func() bool {
		if !exists {
			return f.digest == ""
		}
		edited := stored.UID == f.uid && stored.Generation > f.generation
		return f.digest != "" && stored.Annotations[digestAnnotation] == f.digest && !edited
	}
	var report *reportsv1alpha1.Report
	if revision != f.revision || !isCurrent() {
		f.revision, f.digest = revision, ""
		if report = buildReport(r.ledger, namespace); report != nil {
			f.digest = report.Annotations[digestAnnotation]
		}
	}
	if isCurrent() {
		if exists {
			f.uid, f.generation = stored.UID, stored.Generation
		}
		return nil
	}
	// A scanner that stops takes its verdicts with it, so nothing may be written once the term is over.
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := r.write(ctx, from.resource, namespace, f, report)
	f.wrote(err)
	return err
}

func (r *reporter) write(ctx context.Context, resource schema.GroupVersionResource, namespace string, f *filing, report *reportsv1alpha1.Report) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	reports := r.catalog.Clients.Metadata.Resource(resource).Namespace(namespace)
	if report == nil {
		return client.IgnoreNotFound(reports.Delete(ctx, reportName, metav1.DeleteOptions{}))
	}
	// Uninstalling deletes Belay's namespace, and so the garbage collector deletes the reports.
	if own, ok := r.catalog.Namespaces.Get("", r.ownNamespace); ok {
		report.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: own.Name, UID: own.UID}}
	}
	written, err := reports.Patch(ctx, reportName, types.ApplyPatchType, marshal(report), metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)})
	if err == nil {
		f.uid, f.generation = written.UID, written.Generation
	}
	return err
}

// note keeps the first cause for which a report is out of date. That its kind or namespace is going is none.
func (r *reporter) note(ctx context.Context, namespace string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case err == nil, ctx.Err() != nil, errors.Is(err, mirror.ErrLoading), apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		delete(r.failures, namespace)
	case r.failures[namespace] == nil:
		r.failures[namespace] = err
		log.FromContext(ctx).Info("cannot write a report; retrying", "namespace", namespace, "cause", err.Error())
	}
}

// troubles names the first report that has a policy's results and is out of date.
func (r *reporter) troubles(policy string) []trouble {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, namespace := range slices.Sorted(maps.Keys(r.failures)) {
		if r.ledger.covers(policy, namespace) {
			return []trouble{{reportNotWritten, fmt.Sprintf("the report %s is out of date: %v", cache.NewObjectName(namespace, reportName), r.failures[namespace])}}
		}
	}
	return nil
}

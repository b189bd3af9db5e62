package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/clusterdata"
)

// How old a listing may be. A policy that waits for a kind gets it sooner.
const (
	listingLifetime = 30 * time.Second
	waitingLifetime = 3 * time.Second
)

// An audit is the course of one generation of a Policy.
type audit struct {
	policy *policy.Policy
	spec   *policy.Background
	rules  []policy.StoredRule
	// leftOut is why an enabled policy has no runs.
	leftOut trouble
	began   time.Time

	// job is nil until the policy's data has first loaded.
	job          *job
	coverage     coverage
	dataDigest   uint64
	dataTroubles []trouble
	// others stands for the exceptions and mutations that the verdicts depend on.
	others   uint64
	firstRun int64
	// lastRun is when the run with the number endedRun ended.
	endedRun int64
	lastRun  time.Time
	// settled is set while the ledger has all that can be known of the policy. Until then, the old status stands.
	settled  bool
	troubles []trouble
}

func newAudit(p *policy.Policy, compileErrs field.ErrorList) *audit {
	spec, errs := p.CompileBackground()
	a := &audit{policy: p, spec: spec, rules: p.StoredRules(admissionregistrationv1.Create), began: time.Now()}
	switch errs, inputs := slices.Concat(compileErrs, errs), policy.RequestInputs(spec.Reads); {
	case len(errs) > 0:
		a.leftOut = trouble{compileFailed, errs.ToAggregate().Error()}
	case len(a.rules) == 0:
		a.leftOut = trouble{nothingToJudge, "existing objects are judged as if they were being created, and the policy has no validation or patch for CREATE"}
	case inputs != "":
		a.leftOut = trouble{needsRequest, "the policy reads " + inputs + ", which only a request has, so it is left out of background runs"}
	}
	return a
}

func (a *audit) runs() bool { return a.spec.Enabled && a.leftOut == trouble{} }

func (a *audit) cover(ctx context.Context, served *directory) {
	lifetime := listingLifetime
	if slices.ContainsFunc(a.troubles, func(t trouble) bool { return t.reason == kindNotFound || t.reason == noStatusSubresource }) {
		lifetime = waitingLifetime
	}
	a.coverage = served.cover(ctx, a.rules, a.spec.Patches, later(a.began, time.Now().Add(-lifetime)))
}

// plan brings the job up to date. It takes a number from nextRun if a full run is due.
func (a *audit) plan(ctx context.Context, state *catalog.State, dataChanged bool, nextRun func() int64) {
	next := job{Policy: a.policy, patches: a.spec.Patches, set: state.Set, cluster: &state.Cluster, managedFields: a.spec.Reads.ManagedFields}
	if a.job != nil {
		next.run, next.data = a.job.run, a.job.data
	}
	if a.job == nil || dataChanged {
		digest, troubles, loading := readData(ctx, a.policy, state.Objects)
		if a.dataTroubles = troubles; loading {
			return
		}
		// Data that is back to what it was is news too: objects may have been judged in between.
		if digest != a.dataDigest {
			next.data, a.dataDigest = next.data+1, digest
		}
	}
	var others maphash.Hash
	others.SetSeed(hashSeed)
	for _, exception := range a.exceptions(state) {
		next.managedFields = next.managedFields || exception.Reads().ManagedFields
		fmt.Fprintln(&others, exception.Source().UID, exception.Source().Generation, exception.Expired(time.Now()))
	}
	for _, p := range state.Set.Policies() {
		if a.policy.Source().Spec.PodTemplates && len(p.Source().Spec.Mutations) > 0 {
			fmt.Fprintln(&others, p.Source().UID, p.Source().Generation)
		}
	}
	if a.job == nil || others.Sum64() != a.others || a.endedRun == next.run && time.Since(a.lastRun) >= a.spec.Interval {
		next.run, a.others = nextRun(), others.Sum64()
		a.firstRun = cmp.Or(a.firstRun, next.run)
	}
	if a.job == nil || next.run != a.job.run || next.data != a.job.data || next.set != a.job.set {
		a.job = &next
	}
}

func (a *audit) exceptions(state *catalog.State) (exceptions []*policy.Exception) {
	for _, compiled := range state.Exceptions {
		if slices.Contains(compiled.Source.Spec.Policies, a.policy.Name()) {
			exceptions = append(exceptions, compiled.Program)
		}
	}
	slices.SortFunc(exceptions, func(a, b *policy.Exception) int { return strings.Compare(a.Name(), b.Name()) })
	return exceptions
}

// readData returns a digest of a policy's parameters and lookups, and why any of them cannot be read.
func readData(ctx context.Context, p *policy.Policy, objects *clusterdata.Objects) (digest uint64, troubles []trouble, loading bool) {
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	for _, query := range p.Queries() {
		if unavailable, ok := errors.AsType[*clusterdata.Unavailable](objects.Err(query)); ok {
			loading = loading || unavailable.Reason == "Loading"
			troubles = append(troubles, trouble{unavailable.Reason, unavailable.Message})
			hash.WriteString(unavailable.Reason)
			continue
		}
		found, _ := objects.Find(ctx, query) // An error since the check above is a change, and brings another call.
		for _, object := range found {
			hash.WriteString(jsonvalue.At[string](object, "metadata", "resourceVersion"))
			hash.WriteString(",")
		}
	}
	return hash.Sum64(), troubles, loading
}

// observe takes note of how far the scanners are. One that cannot read has come as far as it can.
func (a *audit) observe(scanners map[source]*scanner) {
	if a.settled = a.job != nil && !a.coverage.asked.Before(a.began); !a.settled {
		return
	}
	a.troubles = slices.Concat(a.coverage.troubles, a.dataTroubles)
	ended := true
	for _, from := range a.coverage.sources {
		finished, unread := scanners[from].progress(a.policy.Name())
		if unread != (trouble{}) {
			a.troubles = append(a.troubles, unread)
			continue
		}
		a.settled, ended = a.settled && finished >= a.firstRun, ended && finished >= a.job.run
	}
	// A first run that was overtaken by the next has ended all the same.
	if a.settled && a.lastRun.IsZero() {
		a.lastRun = time.Now()
	}
	if ended && a.endedRun != a.job.run {
		a.endedRun, a.lastRun = a.job.run, time.Now()
	}
}

package audit

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/belay-k8s/belay/internal/server/mirror"
	"github.com/belay-k8s/belay/internal/server/stream"
)

func TestOnlyALastingRefusalDropsTheVerdicts(t *testing.T) {
	forbidden := apierrors.NewForbidden(pods.GroupResource(), "", nil)
	away := syscall.ECONNREFUSED
	for name, c := range map[string]struct {
		errs   []error
		kept   int
		reason string
	}{
		"a permission is taken away":               {[]error{forbidden}, 0, permissionMissing},
		"the API server is away for a moment":      {[]error{away}, 3, ""},
		"it stays away":                            {[]error{away, away, away, away}, 3, loadFailed},
		"it is back, and has not loaded the roles": {[]error{away, forbidden, forbidden}, 3, ""},
		"the same after a long time":               {[]error{away, away, away, away, forbidden}, 3, loadFailed},
		"it is back, and goes on refusing": {
			[]error{away, forbidden, forbidden, forbidden, forbidden}, 0, permissionMissing,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scanner{source: pods, results: newResultStore(verdictBudget), readFailureChanged: &mirror.Signal{}}
			fillWithFailures(s.results, 3, "")
			for _, err := range c.errs {
				s.handleReadError(t.Context(), err)
			}
			if total, _ := s.results.ofPolicy("p"); total.fail != c.kept || s.readFailure.reason != c.reason {
				t.Errorf("%d verdicts are kept and the reason is %q, want %d and %q", total.fail, s.readFailure.reason,
					c.kept, c.reason)
			}
		})
	}
}

// Each retry can hang for as long as a webhook does, and would go on patching for a policy that is gone.
func TestRetriesGiveWayToANewAssignment(t *testing.T) {
	s := &scanner{
		source: pods, assigned: make(chan struct{}, 1), assignedJobs: []*job{{}},
		patcher: &patcher{emergency: &emergencySwitch{}, retries: map[cache.ObjectName]*retry{}},
	}
	var reads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reads.Add(1)
		s.assign(nil, nil)
		fmt.Fprint(w, `{}`)
	}))
	defer server.Close()
	s.stream = stream.Stream{
		Client:   discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient(),
		Resource: pods.GroupVersionResource,
	}
	for i := range 5 {
		s.patcher.retries[cache.NewObjectName("n", fmt.Sprint("o", i))] = &retry{}
	}

	s.retry(t.Context())
	var stillDue int
	for _, pending := range s.patcher.retries {
		if pending.due.IsZero() {
			stillDue++
		}
	}
	if reads.Load() != 1 || stillDue != 4 {
		t.Errorf("%d objects were read and %d are still due, want 1 and 4", reads.Load(), stillDue)
	}
}

func TestNobodyAsksForThePermissionOfAPolicyThatIsGone(t *testing.T) {
	s := &scanner{
		namespaces: sets.New[string](),
		patcher:    &patcher{denied: map[string]authorizationv1.ResourceAttributes{"gone": {}}},
	}
	s.takeAssignment()
	if len(s.patcher.denied) > 0 {
		t.Errorf("it still asks for %v", s.patcher.denied)
	}
}

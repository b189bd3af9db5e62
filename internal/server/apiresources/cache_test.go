package apiresources

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/internal/server/clusterdata"
)

func TestManyPoliciesShareAFewCallsAndAGroupThatHangsHoldsUpNoOther(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/apis":
			fmt.Fprint(w, `{"groups": [{"name": "hangs"}, {"name": "answers"}]}`)
		case "/apis/answers":
			fmt.Fprint(w, `{"versions": [{"version": "v1"}]}`)
		case "/apis/answers/v1":
			fmt.Fprint(w, `{"resources": [{"name": "widgets"}]}`)
		default:
			<-t.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	clients, err := clusterdata.NewClients(&rest.Config{Host: server.URL}, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	cache := NewCache(clients)
	groups := []string{"hangs"}
	for i := range 500 {
		groups = append(groups, "answers", fmt.Sprint("absent", i))
	}
	views := make([]*View, len(groups))
	for i := range views {
		views[i] = cache.NewView()
	}

	unserved := map[int]bool{}
	for timeout := time.After(discoveryTimeout / 2); ; {
		refreshed := cache.Refreshed.Next()
		for i, view := range views {
			view.Update(t.Context(), false, func(lookup Lookup) {
				rule := admissionregistrationv1.Rule{
					APIGroups: groups[i : i+1], APIVersions: []string{"v2"}, Resources: []string{"widgets"},
				}
				if UnservedOf(rule, lookup) != nil {
					unserved[i] = true
				}
			})
		}
		if len(unserved) == 1000 {
			break
		}
		select {
		case <-refreshed:
		case <-timeout:
			t.Fatalf("only %d rules were found to be unserved", len(unserved))
		}
	}
	if unserved[0] || !views[0].Pending() || calls.Load() > 4 {
		t.Errorf("after %d calls, the group that hangs is unserved: %t, and pending: %t", calls.Load(), unserved[0],
			views[0].Pending())
	}
}

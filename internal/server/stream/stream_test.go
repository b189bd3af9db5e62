package stream

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

var pods = schema.GroupVersionResource{Version: "v1", Resource: "pods"}

// A real API server takes minutes to let a list's snapshot go, so this one plays its answers.
func TestAListGoesOnPastLargePagesAndAnExpiredSnapshot(t *testing.T) {
	large := fmt.Sprintf(`{"a":%q}`, strings.Repeat("x", readAhead))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Query().Get("continue") {
		case "":
			fmt.Fprintf(w, `{"items": [{"a":1}, %s, {"a":22}], "metadata": {"continue": "old"}}`, large)
		case "old":
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": `+
				`410, "metadata": {"continue": "new"}}`)
		case "new":
			fmt.Fprint(w, `{"metadata": {"continue": "last"}, "items": null}`)
		default:
			fmt.Fprint(w, `{"metadata": {}, "items": [{"a":333}]}`)
		}
	}))
	defer server.Close()

	var sizes []int
	client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()
	_, err := Stream{Client: client, Resource: pods}.List(t.Context(), func(time.Time) {},
		func(object []byte) error {
			sizes = append(sizes, len(object))
			return nil
		})
	if want := []int{7, len(large), 8, 9}; err != nil || !slices.Equal(sizes, want) {
		t.Errorf("got objects of %v bytes and the error %v, want %v", sizes, err, want)
	}
}

func TestPagesGrowWithWhatRemainsAsFarAsTheyCanBeHeld(t *testing.T) {
	for name, c := range map[string]struct {
		remaining   string
		objectBytes int
		want        int
	}{
		"few remain":              {"2000", 1024, 100},
		"many remain":             {"20000", 1024, 400},
		"more than can be held":   {"1000000", 4096, 512},
		"the objects are large":   {"1000000", 65536, 100},
		"the server does not say": {"null", 1024, 100},
	} {
		t.Run(name, func(t *testing.T) {
			asked := make(chan string, 2)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				asked <- r.URL.Query().Get("limit")
				if r.URL.Query().Get("continue") != "" {
					fmt.Fprint(w, `{}`)
					return
				}
				fmt.Fprintf(w, `{"items": [{"a":%q}], "metadata": {"continue": "next", "remainingItemCount": %s}}`,
					strings.Repeat("x", c.objectBytes-len(`{"a":""}`)), c.remaining)
			}))
			defer server.Close()
			client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient()
			if _, err := (Stream{Client: client, Resource: pods}).List(t.Context(), func(time.Time) {},
				func([]byte) error { return nil }); err != nil {
				t.Fatal(err)
			}
			if first, second := <-asked, <-asked; first != "100" || second != strconv.Itoa(c.want) {
				t.Errorf("asked for pages of %s and %s, want 100 and %d", first, second, c.want)
			}
		})
	}
}

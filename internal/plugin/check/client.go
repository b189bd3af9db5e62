package check

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/internal/plugin/kube"
)

// Options are what all of a Client's work shares.
type Options struct {
	// Namespace is for namespaced objects that name none. The default is "default".
	Namespace string
	// FieldManager is the name under which objects are applied. The default is "belay".
	FieldManager string
	// StandInNamespace is where the objects of a namespace that the bundle has yet to create
	// are dry-run. The default is the existing namespace whose labels are nearest.
	StandInNamespace string
	// Progress, if set, is called as each step advances, by one goroutine at a time.
	Progress func(step string, done, total int)
}

// Client checks, captures and applies bundles on one cluster. It keeps nothing
// between calls, and never modifies the objects that it is given.
type Client struct {
	config  *rest.Config
	api     *kube.Client
	options Options
}

// NewClient returns a Client. It does not contact the cluster.
func NewClient(config *rest.Config, options Options) (*Client, error) {
	api, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceDefault)
	options.FieldManager = cmp.Or(options.FieldManager, "belay")
	return &Client{config: config, api: api, options: options}, nil
}

// parallelism hides the network's and the webhooks' latency, and stays well
// within the seats that the API server gives one user.
const parallelism = 16

// forEach works on values in parallel. It starts no more once ctx is done.
func forEach[T any](ctx context.Context, values []T, work func(T)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(parallelism, len(values)) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(values)) && ctx.Err() == nil; i = next.Add(1) - 1 {
				work(values[i])
			}
		})
	}
	workers.Wait()
}

// counter returns a function to call as each of a step's objects is done.
func (c *Client) counter(step string, total int) func() {
	if c.options.Progress == nil {
		return func() {}
	}
	c.options.Progress(step, 0, total)
	var mu sync.Mutex
	done := 0
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		c.options.Progress(step, done, total)
	}
}

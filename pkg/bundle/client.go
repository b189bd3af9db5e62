package bundle

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/internal/plugin/apply"
	"github.com/belay-k8s/belay/internal/plugin/capture"
	"github.com/belay-k8s/belay/internal/plugin/capture/changes"
	"github.com/belay-k8s/belay/internal/plugin/check"
	"github.com/belay-k8s/belay/internal/plugin/kube"
	"github.com/belay-k8s/belay/internal/plugin/plan"
	"github.com/belay-k8s/belay/internal/plugin/simulate"
)

type (
	// Options are what all of a Client's work shares: its Namespace, FieldManager, StandInNamespace and Progress.
	Options = plan.Options
	// CheckOptions are the options of Check: SkipCreateOnly and ForceConflicts.
	CheckOptions = check.Options
	// ApplyOptions are the options of Apply: ForceConflicts, OnlyNamespace, Wait and Timeout.
	ApplyOptions = apply.Options
	// Captured is what admission would make of one object: its Result, its Changes and its Manifest with them.
	Captured = capture.Captured
	// Change is one field that admission adds (From is nil), removes (To is nil) or changes. A Secret's values are
	// masked.
	Change = changes.Change
)

// Client checks, captures and applies bundles on one cluster. It keeps nothing
// between calls, and never modifies the objects that it is given.
type Client struct {
	api     *kube.Client
	options Options
}

// NewClient returns a Client. It does not contact the cluster.
func NewClient(config *rest.Config, options Options) (*Client, error) {
	api, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	return &Client{api: api, options: options}, nil
}

// Check returns what the cluster would say to each object, in their order, once the
// bundle's own Namespaces, CRDs, policies and so on were in place. It writes nothing.
// Refusals are in the results. The error is an *InputError, or that of ctx.
func (c *Client) Check(ctx context.Context, objects []Object, options CheckOptions) ([]Result, error) {
	p, err := plan.New(ctx, simulate.Live(c.api), objects, c.options)
	if err != nil {
		return nil, err
	}
	return check.Run(ctx, p, options)
}

// Capture returns what admission would change in each object, in their order, apart
// from defaults and generated values. An object that exists is captured as the update
// that it would be. It writes nothing. The error is an *InputError, or that of ctx.
func (c *Client) Capture(ctx context.Context, objects []Object) ([]Captured, error) {
	p, err := plan.New(ctx, simulate.Live(c.api), objects, c.options)
	if err != nil {
		return nil, err
	}
	return capture.Run(ctx, p)
}

// Apply checks the whole bundle, and only if all of it passes applies it, in dependency
// order. It is safe to run again after any failure.
//
// The results are in the objects' order. The error is nil if every object was applied or
// is create-only. Otherwise it is an *InputError, or joins the errors of the objects that failed.
func (c *Client) Apply(ctx context.Context, objects []Object, options ApplyOptions) ([]Result, error) {
	p, err := plan.New(ctx, simulate.Live(c.api), objects, c.options)
	if err != nil {
		return nil, err
	}
	return apply.Run(ctx, p, options)
}

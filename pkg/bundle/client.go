package bundle

import (
	"k8s.io/client-go/rest"

	"github.com/belay-k8s/belay/internal/plugin/check"
)

type (
	// Client checks, captures and applies bundles on one cluster.
	Client = check.Client
	// Options are what all of a Client's work shares.
	Options = check.Options
	// CheckOptions are the options of Check.
	CheckOptions = check.CheckOptions
	// ApplyOptions are the options of Apply.
	ApplyOptions = check.ApplyOptions
	// Captured is what admission would make of one object.
	Captured = check.Captured
	// Change is one field that admission adds, removes or changes.
	Change = check.Change
)

// NewClient returns a Client. It does not contact the cluster.
func NewClient(config *rest.Config, options Options) (*Client, error) {
	return check.NewClient(config, options)
}

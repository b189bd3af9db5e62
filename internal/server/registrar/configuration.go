package registrar

import (
	"context"
	"encoding/json"
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// A configuration is one webhook configuration. Both kinds are read as the mutating one, whose fields
// are a superset.
type configuration struct {
	*mirror.Mirror[*admissionregistrationv1.MutatingWebhookConfiguration]
	kind, name string
	client     dynamic.ResourceInterface
	refusals   refusals
}

func (c *configuration) stored() (*admissionregistrationv1.MutatingWebhookConfiguration, error) {
	if err := c.Err(); err != nil {
		return nil, fmt.Errorf("cannot read the %s %s: %w", c.kind, c.name, err)
	}
	stored, ok := c.Get("", c.name)
	if !ok {
		return nil, fmt.Errorf("the %s %s is missing: apply Belay's manifests again", c.kind, c.name)
	}
	return stored, nil
}

// write stores as much of the entries as the API server accepts, and reports whether it changed anything.
func (c *configuration) write(
	ctx context.Context, stored *admissionregistrationv1.MutatingWebhookConfiguration, wanted []webhook,
) (bool, error) {
	c.refusals.expire()
	for {
		hooks := c.refusals.filter(wanted)
		if equality.Semantic.DeepEqual(hooks, stored.Webhooks) {
			return false, nil
		}
		// The patch replaces all entries. With the resourceVersion, it fails instead of undoing a new caBundle.
		patch, err := json.Marshal(map[string]any{
			"metadata": metav1.ObjectMeta{ResourceVersion: stored.ResourceVersion}, "webhooks": hooks,
		})
		if err != nil {
			return false, err
		}
		_, err = c.client.Patch(ctx, c.name, types.MergePatchType, patch, metav1.PatchOptions{
			FieldManager: install.FieldManager,
		})
		if err == nil {
			log.FromContext(ctx).Info("registered", "kind", c.kind, "entries", len(hooks))
			return true, nil
		}
		if !c.refusals.record(ctx, err, hooks) {
			return false, fmt.Errorf("writing the %s %s: %w", c.kind, c.name, err)
		}
	}
}

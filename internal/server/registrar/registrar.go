// Package registrar writes the entries that policies need into Belay's two webhook configurations for policies.
// It never creates a configuration. It runs on the leader alone.
package registrar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/dynamic"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations;mutatingwebhookconfigurations,resourceNames=belay-locks;belay-policies,verbs=list;watch;patch

// propagationDelay is how long API servers get to see new entries, before any policy is called Ready.
const propagationDelay = 250 * time.Millisecond

// A Registrar keeps the webhook entries in line with the policies. It is for one goroutine.
type Registrar struct {
	// Changed fires when one of the stored configurations changes.
	Changed mirror.Signal

	locks, validating, mutating *configuration
}

// Start returns a Registrar that watches the configurations until ctx ends.
func Start(ctx context.Context, client dynamic.Interface) *Registrar {
	r := &Registrar{}
	newConfiguration := func(kind, resource, name string) *configuration {
		client := client.Resource(admissionregistrationv1.SchemeGroupVersion.WithResource(resource))
		c := &configuration{
			kind: kind, name: name, client: client,
			Mirror: mirror.Typed[admissionregistrationv1.MutatingWebhookConfiguration](resource+"/"+name, client,
				mirror.Filter{Name: name}, r.Changed.Notify),
		}
		go c.Run(ctx)
		return c
	}
	r.locks = newConfiguration("ValidatingWebhookConfiguration", "validatingwebhookconfigurations",
		install.LocksConfiguration)
	r.validating = newConfiguration("ValidatingWebhookConfiguration", "validatingwebhookconfigurations",
		install.PoliciesConfiguration)
	r.mutating = newConfiguration("MutatingWebhookConfiguration", "mutatingwebhookconfigurations",
		install.PoliciesConfiguration)
	return r
}

func (r *Registrar) all() []*configuration {
	return []*configuration{r.locks, r.validating, r.mutating}
}

// Loaded reports whether each configuration has been read, or has failed to be.
func (r *Registrar) Loaded() bool {
	return !slices.ContainsFunc(r.all(), (*configuration).Loading)
}

// clientConfig returns the address and CA by which the API server reaches Belay. It copies them from the locks'
// configuration or, if that has none, from the entries that were written before.
func (r *Registrar) clientConfig() (admissionregistrationv1.WebhookClientConfig, error) {
	for _, configuration := range r.all() {
		stored, err := configuration.stored()
		if err == nil && len(stored.Webhooks) > 0 && len(stored.Webhooks[0].ClientConfig.CABundle) > 0 {
			return stored.Webhooks[0].ClientConfig, nil
		}
	}
	_, err := r.locks.stored()
	if err == nil {
		err = fmt.Errorf("the %s %s has no caBundle yet: check Belay's certificates", r.locks.kind, r.locks.name)
	}
	return admissionregistrationv1.WebhookClientConfig{}, err
}

// Register brings both configurations up to date. It returns, by policy name, why a policy's entries are
// not all in place. Its error is that of a write.
func (r *Registrar) Register(ctx context.Context, state *catalog.State) (map[string]error, error) {
	clientConfig, clientConfigErr := r.clientConfig()
	unregistered := map[string]error{}
	var writeErrs error
	var wrote bool
	for _, configuration := range []*configuration{r.validating, r.mutating} {
		var entries []catalog.Entry
		var hooks []webhook
		for _, entry := range state.Entries {
			if entry.Mutating == (configuration == r.mutating) {
				entries = append(entries, entry)
				hooks = append(hooks, webhookFor(entry, clientConfig, state.Cluster.ExemptNamespaces))
			}
		}
		stored, err := configuration.stored()
		if err == nil && len(hooks) > 0 {
			err = clientConfigErr
		}
		if err == nil {
			var changed bool
			changed, err = configuration.write(ctx, stored, hooks)
			wrote = wrote || changed
			writeErrs = errors.Join(writeErrs, err)
		}
		for i, entry := range entries {
			cause := configuration.refusals.entries[hooks[i].Name]
			// A policy whose entry is already stored stays registered, even though this write failed.
			if err != nil && !hasRoute(stored, hooks[i]) {
				cause = err
			}
			for _, name := range entry.Policies {
				unregistered[name] = cmp.Or(unregistered[name], cause)
			}
		}
	}
	if wrote {
		time.Sleep(propagationDelay)
	}
	return unregistered, writeErrs
}

// hasRoute reports whether a stored entry calls the same address and path as hook.
func hasRoute(stored *admissionregistrationv1.MutatingWebhookConfiguration, hook webhook) bool {
	return stored != nil && slices.ContainsFunc(stored.Webhooks, func(have webhook) bool {
		have.ClientConfig.CABundle = hook.ClientConfig.CABundle
		return equality.Semantic.DeepEqual(have.ClientConfig, hook.ClientConfig)
	})
}

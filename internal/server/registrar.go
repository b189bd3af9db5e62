package server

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

	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/internal/server/mirror"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations;mutatingwebhookconfigurations,resourceNames=belay-locks;belay-policies,verbs=list;watch;patch

const (
	locksConfiguration    = "belay-locks"
	policiesConfiguration = "belay-policies"

	// propagation is the time that API servers get to take up new entries before any policy is called Ready.
	propagation = 250 * time.Millisecond
)

// registrar keeps the entries of the two configurations for policies. It never creates them.
type registrar struct {
	locks, validating, mutating *configuration
	changed                     mirror.Signal
}

func newRegistrar(client dynamic.Interface) *registrar {
	r := &registrar{}
	follow := func(kind, resource, name string) *configuration {
		client := client.Resource(admissionregistrationv1.SchemeGroupVersion.WithResource(resource))
		return &configuration{
			kind: kind, name: name, client: client,
			Mirror: mirror.Typed[admissionregistrationv1.MutatingWebhookConfiguration](resource+"/"+name, client, mirror.Filter{Name: name}, r.changed.Notify),
		}
	}
	r.locks = follow("ValidatingWebhookConfiguration", "validatingwebhookconfigurations", locksConfiguration)
	r.validating = follow("ValidatingWebhookConfiguration", "validatingwebhookconfigurations", policiesConfiguration)
	r.mutating = follow("MutatingWebhookConfiguration", "mutatingwebhookconfigurations", policiesConfiguration)
	return r
}

func (r *registrar) all() []*configuration {
	return []*configuration{r.locks, r.validating, r.mutating}
}

func (r *registrar) watch(ctx context.Context) {
	for _, configuration := range r.all() {
		go configuration.Run(ctx)
	}
}

func (r *registrar) loaded() bool {
	return !slices.ContainsFunc(r.all(), func(c *configuration) bool { return errors.Is(c.Err(), mirror.ErrLoading) })
}

// server says how the API server reaches Belay: as for the locks or, failing that, as before.
func (r *registrar) server() (admissionregistrationv1.WebhookClientConfig, error) {
	for _, configuration := range r.all() {
		if stored, err := configuration.stored(); err == nil && len(stored.Webhooks) > 0 && len(stored.Webhooks[0].ClientConfig.CABundle) > 0 {
			return stored.Webhooks[0].ClientConfig, nil
		}
	}
	_, err := r.locks.stored()
	if err == nil {
		err = fmt.Errorf("the %s %s has no caBundle yet: check Belay's certificates", r.locks.kind, r.locks.name)
	}
	return admissionregistrationv1.WebhookClientConfig{}, err
}

// register brings both configurations up to date. It returns, by policy name, why a policy's entries are
// not all in place. Its error is that of a write.
func (r *registrar) register(ctx context.Context, state *catalog.State) (map[string]error, error) {
	server, serverErr := r.server()
	unregistered := map[string]error{}
	var writeErrs error
	var wrote bool
	for _, configuration := range []*configuration{r.validating, r.mutating} {
		var entries []catalog.Entry
		var hooks []webhook
		for _, entry := range state.Entries {
			if entry.Mutating == (configuration == r.mutating) {
				entries, hooks = append(entries, entry), append(hooks, webhookFor(entry, server, state.Cluster.ExemptNamespaces))
			}
		}
		stored, err := configuration.stored()
		if err == nil && len(hooks) > 0 {
			err = serverErr
		}
		if err == nil {
			var changed bool
			changed, err = configuration.write(ctx, stored, hooks)
			wrote, writeErrs = wrote || changed, errors.Join(writeErrs, err)
		}
		for i, entry := range entries {
			cause := configuration.refusals.entries[hooks[i].Name]
			// A write that fails takes nothing from the policies that were registered before.
			if err != nil && !hasRoute(stored, hooks[i]) {
				cause = err
			}
			for _, name := range entry.Policies {
				unregistered[name] = cmp.Or(unregistered[name], cause)
			}
		}
	}
	if wrote {
		time.Sleep(propagation)
	}
	return unregistered, writeErrs
}

func hasRoute(stored *admissionregistrationv1.MutatingWebhookConfiguration, hook webhook) bool {
	return stored != nil && slices.ContainsFunc(stored.Webhooks, func(have webhook) bool {
		have.ClientConfig.CABundle = hook.ClientConfig.CABundle
		return equality.Semantic.DeepEqual(have.ClientConfig, hook.ClientConfig)
	})
}

package registrar

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/belay-k8s/belay/internal/install"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/entries"
	"github.com/belay-k8s/belay/internal/server/catalog"
	"github.com/belay-k8s/belay/test/e2e"
)

var cluster *e2e.Cluster

func TestMain(m *testing.M) { e2e.Main(m, &cluster, e2e.Start, e2e.Options{NoControllers: true}) }

// The entries match only a group that does not exist, so nothing is ever sent to this address.
const configurations = `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: belay-locks},
 webhooks: [
  {name: locks.belay.dev, sideEffects: None, admissionReviewVersions: [v1],
   clientConfig: {url: "https://127.0.0.1:1/locks", caBundle: Y2E=}}]}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: belay-policies}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: belay-policies}}
`

func entryFor(name, resource string, conditions ...string) catalog.Entry {
	hook := entries.Webhook{
		Key:         name,
		MatchPolicy: admissionregistrationv1.Equivalent, NamespaceSelector: &metav1.LabelSelector{},
		ObjectSelector: &metav1.LabelSelector{},
		Rules: []admissionregistrationv1.RuleWithOperations{{
			Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
			Rule: admissionregistrationv1.Rule{
				APIGroups: []string{"absent.example"}, APIVersions: []string{"v1"}, Resources: []string{resource},
				Scope: new(admissionregistrationv1.AllScopes),
			},
		}},
	}
	for i, expression := range conditions {
		hook.MatchConditions = append(hook.MatchConditions, admissionregistrationv1.MatchCondition{
			Name: fmt.Sprint("c", i), Expression: expression,
		})
	}
	return catalog.Entry{Entry: entries.Entry{Webhook: hook, Policies: []string{name}}, Route: name}
}

func TestWhatTheAPIServerRefusesHoldsUpNoOtherPolicy(t *testing.T) {
	cluster.Kubectl(t.Context(), "# YAML\n"+configurations, "apply", "-f", "-").Succeeds(t)
	client, err := dynamic.NewForConfig(cluster.Config)
	e2e.Must(t, err)
	// Each step starts afresh, as a new leader does, and so reads what the step before it stored.
	register := func(
		entries ...catalog.Entry,
	) (map[string]error, *admissionregistrationv1.ValidatingWebhookConfiguration) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		r := Start(ctx, client)
		for _, configuration := range r.all() {
			<-configuration.Settled()
		}
		unregistered, _ := r.Register(ctx,
			&catalog.State{Entries: entries, Cluster: policy.Cluster{ExemptNamespaces: []string{"belay-system"}}})
		stored, err := cluster.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx,
			install.PoliciesConfiguration, metav1.GetOptions{})
		e2e.Must(t, err)
		return unregistered, stored
	}

	sound := entryFor("sound", "widgets", "true")
	unregistered, stored := register(entryFor("bad-rule", ""),
		entryFor("new-cel", "widgets", "futureFunction()", "1 < 2"), sound)
	if unregistered["sound"] != nil || unregistered["new-cel"] != nil ||
		!strings.Contains(fmt.Sprint(unregistered["bad-rule"]), "rules[0].resources[0]") {
		t.Fatalf("unregistered: %v", unregistered)
	}
	var got []string
	for _, hook := range stored.Webhooks {
		got = append(got, fmt.Sprint(*hook.ClientConfig.URL, " ", hook.MatchConditions[1].Expression))
	}
	if want := []string{
		"https://127.0.0.1:1/validate-policies/new-cel 1 < 2", "https://127.0.0.1:1/validate-policies/sound true",
	}; !slices.Equal(got, want) {
		t.Fatalf("stored %q, want %q", got, want)
	}

	unregistered, _ = register(sound, entryFor("too-large", strings.Repeat("a", 2<<20)))
	if unregistered["sound"] != nil || unregistered["too-large"] == nil {
		t.Fatalf("after a write that was too large, unregistered: %.300v", unregistered)
	}
}

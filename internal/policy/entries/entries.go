// Package entries derives webhook entries from a policy's rules. An entry sends Belay all that its policies match,
// and as little else as the API server can tell apart. internal/server/registrar writes the entries.
package entries

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/internal/policy/match"
)

// A Webhook is the part of a webhook entry that follows from a policy. The registrar adds the server's address, the
// emergency switch and the exempt namespaces.
//
// Key is a digest of the other fields as JSON, and names the entry. Changing a field's name, or the text of a
// condition, therefore replaces entries in an upgrade.
type Webhook struct {
	Mutating   bool
	FailClosed bool
	// Reinvoke is reinvocationPolicy: IfNeeded.
	Reinvoke    bool
	Rules       []match.Rule
	MatchPolicy admissionregistrationv1.MatchPolicyType
	// The selectors are never nil.
	NamespaceSelector, ObjectSelector *metav1.LabelSelector
	// MatchConditions leaves room for a few more under the API server's limit.
	MatchConditions []admissionregistrationv1.MatchCondition
	// Key is fit for a DNS label.
	Key string `json:"-"`
}

// An Entry is a Webhook with the policies that share it, in order.
type Entry struct {
	Webhook
	Policies []string
}

// Group gives policies that need equal webhooks one entry. Entries are in the order of their first policy.
func Group[P any](policies []P, nameOf func(P) string, webhooksOf func(P) []Webhook) []Entry {
	var entries []Entry
	indexOf := map[string]int{}
	for _, p := range policies {
		for _, webhook := range webhooksOf(p) {
			i, ok := indexOf[webhook.Key]
			if !ok {
				i, indexOf[webhook.Key] = len(entries), len(entries)
				entries = append(entries, Entry{Webhook: webhook})
			}
			entries[i].Policies = append(entries[i].Policies, nameOf(p))
		}
	}
	return entries
}

package policies

import (
	"testing"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"

	"github.com/belay-k8s/belay/internal/server/access"
	"github.com/belay-k8s/belay/test/e2e"
)

// A node may list only its own Pods, so the Node authorizer shows whether a selector arrives.
// Exactly one binding grants each allowed case. If two did, RBAC could name either in its reason.
func TestBelaysAuthorizerAnswersAsTheAPIServersLibraryDoes(t *testing.T) {
	t.Parallel()
	ours := access.Authorizer{Reviews: cluster.Clientset.AuthorizationV1().SubjectAccessReviews()}
	theirs, err := authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: cluster.Clientset.AuthorizationV1(), WebhookRetryBackoff: &wait.Backoff{Steps: 1},
	}.New()
	e2e.Must(t, err)

	node := &user.DefaultInfo{Name: "system:node:a,b=c", Groups: []string{user.NodesGroup}}
	someone := &user.DefaultInfo{
		Name: "someone", Groups: []string{user.AllAuthenticated}, Extra: map[string][]string{"scope": {"x"}},
	}
	listPods := func(who user.Info, selector string) authorizer.AttributesRecord {
		labelled, err := labels.ParseToRequirements("a in (b, c), !d, e != f, g > 1")
		e2e.Must(t, err)
		return authorizer.AttributesRecord{
			User: who, ResourceRequest: true, Verb: "list", Resource: "pods",
			FieldSelectorRequirements: fields.ParseSelectorOrDie(selector).Requirements(),
			LabelSelectorRequirements: labelled,
		}
	}
	selectorsCount := cluster.AtLeast("1.32")
	for name, c := range map[string]struct {
		question authorizer.AttributesRecord
		allowed  bool
	}{
		"a node's own Pods":     {listPods(node, `spec.nodeName=a\,b\=c,status.phase!=Failed`), true},
		"all but a node's own":  {listPods(node, `spec.nodeName!=a\,b\=c`), !selectorsCount},
		"all Pods":              {listPods(node, ""), !selectorsCount},
		"a user without a role": {listPods(someone, ""), false},
		"an open path":          {authorizer.AttributesRecord{User: someone, Verb: "get", Path: "/api"}, true},
		"a closed path":         {authorizer.AttributesRecord{User: someone, Verb: "get", Path: "/metrics"}, false},
	} {
		got, gotReason, err := ours.Authorize(t.Context(), c.question)
		e2e.Must(t, err)
		want, wantReason, err := theirs.Authorize(t.Context(), c.question)
		e2e.Must(t, err)
		if got != want || gotReason != wantReason || (got == authorizer.DecisionAllow) != c.allowed {
			t.Errorf("%s: got %v (%q), the library %v (%q), want allowed: %v",
				name, got, gotReason, want, wantReason, c.allowed)
		}
	}
}

package webhooks

import (
	"fmt"
	"strings"

	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/belay-k8s/belay/internal/lock"
	"github.com/belay-k8s/belay/internal/server/access"
)

// Options configure Setup.
type Options struct {
	// LifecycleLockedFor lists the appliers' identities, each a user name or group:NAME. If there are any, the
	// lifecycle annotation binds only them, and their updates are ignored. By default it binds everyone.
	LifecycleLockedFor []string
	// Policies is for Belay's own server, whose controller supplies it. Embedders leave it nil, and serve locks only.
	Policies policySource
}

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// Setup registers Belay's handlers on the manager's webhook server.
func Setup(mgr manager.Manager, options Options) error {
	appliers, err := lock.ParseIdentities(strings.Join(options.LifecycleLockedFor, ","))
	if err != nil {
		return fmt.Errorf("reading the appliers' identities: %w", err)
	}
	authorization, err := authorizationv1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("creating the authorizer: %w", err)
	}
	authorizer := access.Authorizer{Reviews: authorization.SubjectAccessReviews()}
	limits := newLimiter()
	log := mgr.GetLogger().WithName("admission")
	serve := func(name string, handle handler) {
		mgr.GetWebhookServer().Register("/"+name, newEndpoint(name, handle, limits, log))
	}

	locks := &locks{
		judge: lock.Judge{LifecycleLockedFor: appliers}, authorizer: authorizer,
		parents: parents{mgr.GetAPIReader(), mgr.GetRESTMapper()},
	}
	serve("validate-locks", locks.validate)
	serve("validate-lock-values", locks.validateValues)
	serve("validate-scale", locks.validateScale)
	serve("mutate-locks", locks.mutate)
	serve("mutate-scale", locks.mutateScale)

	if options.Policies == nil {
		return nil
	}
	serveRoutes := func(name string, handle handler) {
		mgr.GetWebhookServer().Register("/"+name+"/", withRoute("/"+name+"/", newEndpoint(name, handle, limits, log)))
	}
	policies := &policies{source: options.Policies, authorizer: authorizer, parents: locks.parents}
	serveRoutes("validate-policies", policies.validate)
	serveRoutes("mutate-policies", policies.mutate)
	serve("check-policies", policies.check)
	return nil
}

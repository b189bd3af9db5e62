package certmanager

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/cert-manager/cert-manager/pkg/controller"
	"github.com/cert-manager/cert-manager/pkg/controller/cainjector"
	"github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/approver"
	"github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/ca"
	"github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/selfsigned"
	"github.com/cert-manager/cert-manager/pkg/controller/certificates/issuing"
	"github.com/cert-manager/cert-manager/pkg/controller/certificates/keymanager"
	"github.com/cert-manager/cert-manager/pkg/controller/certificates/readiness"
	"github.com/cert-manager/cert-manager/pkg/controller/certificates/requestmanager"
	"github.com/cert-manager/cert-manager/pkg/controller/certificates/trigger"
	"github.com/cert-manager/cert-manager/pkg/controller/issuers"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/ca"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/selfsigned"
	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/belay-k8s/belay/test/e2e"
)

// runCertManager installs cert-manager's CRDs from its module, and runs its controllers in this process.
func runCertManager(t *testing.T) {
	klog.SetLogger(logr.Discard())
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/cert-manager/cert-manager").Output()
	e2e.Must(t, err)
	crds := filepath.Join(strings.TrimSpace(string(module)), "deploy", "crds")
	kubectl(t, "create -f", crds).Succeeds(t)
	kubectl(t, "wait --for=condition=Established --timeout=2m -f", crds).Succeeds(t)
	e2e.Must(t, cmapi.AddToScheme(scheme.Scheme))

	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	ctx := t.Context()
	run := func(start func(context.Context) error) {
		running.Go(func() {
			if err := start(ctx); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		})
	}

	factory, err := controller.NewContextFactory(ctx, controller.ContextOptions{Kubeconfig: cluster.Kubeconfig})
	e2e.Must(t, err)
	for _, name := range []string{
		issuers.ControllerName, trigger.ControllerName, keymanager.ControllerName,
		requestmanager.ControllerName, approver.ControllerName,
		selfsigned.CRControllerName, ca.CRControllerName, issuing.ControllerName, readiness.ControllerName,
	} {
		built, err := controller.Known()[name](factory)
		e2e.Must(t, err)
		run(func(ctx context.Context) error { return built.Run(1, ctx) })
	}
	shared, err := factory.Build()
	e2e.Must(t, err)
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())

	injector, err := manager.New(shared.RESTConfig, manager.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	e2e.Must(t, err)
	e2e.Must(t, cainjector.RegisterAllInjectors(ctx, injector, cainjector.SetupOptions{
		EnableCertificatesDataSource: true,
		EnabledReconcilersFor: map[string]bool{
			cainjector.MutatingWebhookConfigurationName: true, cainjector.ValidatingWebhookConfigurationName: true,
		},
	}))
	run(injector.Start)
}

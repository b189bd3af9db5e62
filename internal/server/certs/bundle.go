package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	toolscache "k8s.io/client-go/tools/cache"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay-k8s/belay/internal/install"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations;mutatingwebhookconfigurations,verbs=list;watch
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations;mutatingwebhookconfigurations,resourceNames=belay-locks;belay-policies,verbs=patch

var configurationNames = []string{install.LocksConfiguration, install.PoliciesConfiguration}

func configurationKinds() []client.Object {
	return []client.Object{
		&admissionregistrationv1.ValidatingWebhookConfiguration{},
		&admissionregistrationv1.MutatingWebhookConfiguration{},
	}
}

// watchConfigurations signals when a webhook configuration is made or changed.
func watchConfigurations(ctx context.Context, informers cache.Informers, changed chan<- struct{}) error {
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for _, kind := range configurationKinds() {
		informer, err := informers.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
				AddFunc:    func(any) { signal() },
				UpdateFunc: func(_, _ any) { signal() },
			})
		}
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("watching webhook configurations: %w", err)
		}
	}
	return nil
}

// readConfigurations returns those of Belay's webhook configurations that exist. It never creates one.
func readConfigurations(ctx context.Context, reader client.Reader) ([]client.Object, error) {
	var found []client.Object
	for _, name := range configurationNames {
		for _, configuration := range configurationKinds() {
			if err := reader.Get(ctx, client.ObjectKey{Name: name}, configuration); err == nil {
				found = append(found, configuration)
			} else if client.IgnoreNotFound(err) != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func clientConfigs(configuration client.Object) []*admissionregistrationv1.WebhookClientConfig {
	var configs []*admissionregistrationv1.WebhookClientConfig
	switch configuration := configuration.(type) {
	case *admissionregistrationv1.ValidatingWebhookConfiguration:
		for i := range configuration.Webhooks {
			configs = append(configs, &configuration.Webhooks[i].ClientConfig)
		}
	case *admissionregistrationv1.MutatingWebhookConfiguration:
		for i := range configuration.Webhooks {
			configs = append(configs, &configuration.Webhooks[i].ClientConfig)
		}
	}
	return configs
}

// trustedBy returns the CAs of the first entry that has any. Were it the union of all entries, a CA that one
// replica is dropping could be put back by another.
func trustedBy(configurations []client.Object) []*x509.Certificate {
	for _, configuration := range configurations {
		for _, config := range clientConfigs(configuration) {
			if cas, err := certutil.ParseCertsPEM(config.CABundle); err == nil {
				return cas
			}
		}
	}
	return nil
}

// encodeBundle writes the unexpired CAs in an order on which all replicas agree.
func encodeBundle(cas []*x509.Certificate) []byte {
	cas = slices.DeleteFunc(cas, func(ca *x509.Certificate) bool { return ca == nil || time.Now().After(ca.NotAfter) })
	slices.SortFunc(cas, func(a, b *x509.Certificate) int { return bytes.Compare(a.Raw, b.Raw) })
	var bundle []byte
	for _, ca := range slices.CompactFunc(cas, (*x509.Certificate).Equal) {
		bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: ca.Raw})...)
	}
	return bundle
}

func injectCABundle(ctx context.Context, writer client.Writer, configurations []client.Object, bundle []byte) error {
	for _, configuration := range configurations {
		patch := client.StrategicMergeFrom(configuration.DeepCopyObject().(client.Object),
			client.MergeFromWithOptimisticLock{})
		stale := false
		for _, config := range clientConfigs(configuration) {
			stale = stale || !bytes.Equal(config.CABundle, bundle)
			config.CABundle = bundle
		}
		if !stale {
			continue
		}
		if err := writer.Patch(ctx, configuration, patch, client.FieldOwner(install.FieldManager)); err != nil {
			return fmt.Errorf("setting caBundle in %s: %w", configuration.GetName(), err)
		}
	}
	return nil
}

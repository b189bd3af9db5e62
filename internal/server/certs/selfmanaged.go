package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"github.com/cert-manager/cert-manager/pkg/server/tls/authority"
	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/belay-k8s/belay/internal/install"
)

const (
	// caLifetime is renewed by cert-manager's library when a third of it is left.
	caLifetime = 365 * 24 * time.Hour
	// retryDelay follows a failed round. The usual cause is a conflict with the other replica.
	retryDelay = 250 * time.Millisecond
)

// RBAC cannot limit create to a name. Only the standalone overlay binds this Role.
// +kubebuilder:rbac:roleName=belay-ca,namespace=belay-system,groups="",resources=secrets,verbs=create
// +kubebuilder:rbac:roleName=belay-ca,namespace=belay-system,groups="",resources=secrets,resourceNames=belay-ca,verbs=get;list;watch;update

// SelfManaged keeps a CA in a Secret, puts it into the webhook configurations, and serves a certificate
// that it signs. Every replica runs one, and they need no leader.
//
// cert-manager's library replaces the CA with no overlap. So that no call fails, a replica first adds the new CA
// to caBundle, gives the API servers time to see it, then changes its certificate, and much later drops the old CA.
type SelfManaged struct {
	Manager   manager.Manager
	Namespace string
	// Lifetime is that of a serving certificate, which is renewed when a third of it is left.
	Lifetime time.Duration
	Serving  *Serving
	Log      logr.Logger

	// issuer signed the certificate in use, and has signed this replica's certificates since issuerSince.
	issuer      *x509.Certificate
	issuerSince time.Time
	// published is the Secret's CA, and has been in every caBundle since publishedSince.
	published      *x509.Certificate
	publishedSince time.Time
}

// settleTime is how long API servers are given to see a new caBundle.
func (s *SelfManaged) settleTime() time.Duration { return min(time.Minute, s.Lifetime/10) }

// overlapTime is how long other replicas are given to leave an old CA.
func (s *SelfManaged) overlapTime() time.Duration { return 10 * s.settleTime() }

// NeedLeaderElection is false: every replica serves.
func (*SelfManaged) NeedLeaderElection() bool { return false }

// Start runs until the context ends.
func (s *SelfManaged) Start(ctx context.Context) error {
	changed := make(chan struct{}, 1)
	if err := watchConfigurations(ctx, s.Manager.GetCache(), changed); err != nil {
		return err
	}
	caKeeper := &authority.DynamicAuthority{
		SecretNamespace: s.Namespace, SecretName: install.CASecret,
		SecretLabels: map[string]string{"app.kubernetes.io/name": install.Name},
		CommonName:   install.CASecret, CADuration: caLifetime, RESTConfig: s.Manager.GetConfig(),
	}
	caKeeper.WatchRotation(changed)

	group, ctx := errgroup.WithContext(logr.NewContext(ctx, s.Log))
	group.Go(func() error { return caKeeper.Run(ctx) })
	group.Go(func() error {
		for backoff := retryDelay; ; {
			delay := s.settleTime() / 2
			if err := s.sync(ctx); err == nil {
				backoff = retryDelay
			} else {
				if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
					s.Log.Error(err, "could not bring the certificate up to date")
				}
				delay = min(delay, backoff)
				backoff = min(2*backoff, 10*time.Second)
			}
			select {
			case <-ctx.Done():
				return nil
			case <-changed:
			case <-time.After(delay):
			}
		}
	})
	return group.Wait()
}

func (s *SelfManaged) sync(ctx context.Context) error {
	// The configurations are read before the CA, and patched only if they are still as read. So a replica
	// that has not seen a new CA yet can never take it out of caBundle.
	configurations, err := readConfigurations(ctx, s.Manager.GetCache())
	if err != nil {
		return err
	}
	ca, err := s.readCA(ctx)
	if err != nil {
		return err
	}
	trusted := []*x509.Certificate{ca.Leaf}
	if !ca.Leaf.Equal(s.issuer) || time.Since(s.issuerSince) < s.overlapTime() {
		trusted = append(append(trusted, s.issuer), trustedBy(configurations)...)
	}
	if err := injectCABundle(ctx, s.Manager.GetClient(), configurations, encodeBundle(trusted)); err != nil {
		return err
	}
	if !ca.Leaf.Equal(s.published) {
		s.published, s.publishedSince = ca.Leaf, time.Now()
	}
	if !s.isDue() {
		return nil
	}

	certificate, err := issue(ca, install.Service+"."+s.Namespace+".svc", s.Lifetime)
	if err != nil {
		return err
	}
	if !ca.Leaf.Equal(s.issuer) {
		s.issuer, s.issuerSince = ca.Leaf, time.Now()
	}
	s.Serving.use(certificate, s.Log)
	return nil
}

// isDue reports whether to change to a new certificate from the published CA now.
func (s *SelfManaged) isDue() bool {
	switch {
	case s.Serving.Ready(nil) != nil:
		return true
	case !s.published.Equal(s.issuer):
		return time.Since(s.publishedSince) >= s.settleTime()
	}
	return time.Until(s.Serving.current.Load().Leaf.NotAfter) < s.Lifetime/3
}

func (s *SelfManaged) readCA(ctx context.Context) (*tls.Certificate, error) {
	var secret corev1.Secret
	err := s.Manager.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: install.CASecret}, &secret)
	if err != nil {
		return nil, err
	}
	ca, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("reading the CA in Secret %s: %w", install.CASecret, err)
	}
	if time.Now().After(ca.Leaf.NotAfter) {
		return nil, fmt.Errorf("the CA in Secret %s has expired, and has not been replaced yet", install.CASecret)
	}
	return &ca, nil
}

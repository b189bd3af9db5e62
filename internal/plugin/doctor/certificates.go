package doctor

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
)

// nearExpiry is well past the renewal of any certificate that the overlays make.
const nearExpiry = 14 * 24 * time.Hour

func (en entry) authorities() []*x509.Certificate {
	cas, _ := certutil.ParseCertsPEM(en.client.CABundle) // What cannot be read trusts nothing.
	return cas
}

// caBundles holds every entry to the first, which the probe has shown to work or not.
func (e *exam) caBundles(context.Context) (Finding, error) {
	if len(e.entries) == 0 {
		return unknown("no webhook entry could be read")
	}
	remedy := "See that cert-manager's CA injector is running, or set caBundle to the CA that signed the certificate."
	if e.selfManaged() {
		remedy = "Belay sets caBundle itself: see that it is running, and that nothing else, such as a GitOps tool, writes that field."
	}
	if strings.Contains(e.callFailure, "unknown authority") {
		return fail("caBundle is stale: it lacks the CA of the certificate that Belay serves", remedy)
	}
	trusted := e.entries[0].authorities()
	var stale []string
	for _, en := range e.entries {
		if !slices.ContainsFunc(en.authorities(), func(ca *x509.Certificate) bool {
			return slices.ContainsFunc(trusted, func(other *x509.Certificate) bool {
				return bytes.Equal(ca.RawSubjectPublicKeyInfo, other.RawSubjectPublicKeyInfo)
			})
		}) {
			stale = append(stale, en.configuration)
		}
	}
	switch {
	case len(stale) > 0:
		return fail("caBundle is stale or empty in "+strings.Join(slices.Compact(stale), ", "), remedy)
	case !e.reached:
		return ok("all %d entries have the same CA, though no call has proved it", len(e.entries))
	}
	return ok("all %d entries trust the certificate that Belay serves", len(e.entries))
}

func (e *exam) expiry(ctx context.Context) (Finding, error) {
	remedy := "Renew it. With cert-manager: kubectl -n " + namespace + " describe certificates"
	if e.selfManaged() {
		remedy = "Delete the Secret belay-ca in " + namespace + ", and Belay makes a new CA. Its log says why it did not."
	}
	if strings.Contains(e.callFailure, "certificate has expired") {
		return fail("the certificate that Belay serves, or its CA, has expired or is not yet valid", remedy)
	}
	var cas []*x509.Certificate
	if len(e.entries) > 0 {
		cas = e.entries[0].authorities()
	}
	if len(cas) == 0 {
		return unknown("there is no CA in caBundle to look at")
	}
	first := slices.MaxFunc(cas, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	if time.Until(first) < nearExpiry {
		return fail(ending("the CA in caBundle", first), remedy)
	}
	for _, name := range e.certificateSecrets() {
		secret, err := e.kube.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) && e.reached {
			continue
		} else if apierrors.IsNotFound(err) {
			return fail("there is no Secret "+name, "See that Belay, or cert-manager if it issues the certificate, is running.")
		} else if err != nil {
			return Finding{}, err
		}
		chain, _ := certutil.ParseCertsPEM(secret.Data[corev1.TLSCertKey]) // A Secret may be mounted for something else.
		for _, certificate := range chain {
			margin := nearExpiry
			if secret.Annotations["cert-manager.io/certificate-name"] != "" {
				// It may be short-lived on purpose, and is renewed when a third is left.
				margin = min(margin, certificate.NotAfter.Sub(certificate.NotBefore)/4)
			}
			if time.Until(certificate.NotAfter) < margin {
				return fail(ending("the certificate in Secret "+name, certificate.NotAfter), remedy)
			}
			if certificate.NotAfter.Before(first) {
				first = certificate.NotAfter
			}
		}
	}
	return ok("the first to expire is valid until %s", first.UTC().Format(time.DateOnly))
}

func (e *exam) certificateSecrets() (names []string) {
	if e.selfManaged() {
		return []string{"belay-ca"}
	}
	for _, volume := range e.deployment.Spec.Template.Spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
	}
	return names
}

func ending(what string, at time.Time) string {
	verb := "expires"
	if at.Before(time.Now()) {
		verb = "expired"
	}
	return fmt.Sprintf("%s %s at %s", what, verb, at.UTC().Format(time.RFC3339))
}

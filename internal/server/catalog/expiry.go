package catalog

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay-k8s/belay/internal/policy"
)

// A Phase is how far an exception is through its life.
type Phase string

// The phases are the reasons of the condition Active.
const (
	InForce     Phase = "InForce"
	ExpiresSoon Phase = "ExpiresSoon"
	Expired     Phase = "Expired"
)

// Expiry is where an exception stands at some time.
type Expiry struct {
	Phase   Phase
	Message string
	// Until is when the next phase begins, or zero if there is none.
	Until time.Time
}

// ExpiryOf reads an exception's spec.expires.
func ExpiryOf(expires *metav1.Time, now time.Time) Expiry {
	if expires == nil {
		return Expiry{Phase: InForce, Message: "the exception does not expire"}
	}
	when := expires.UTC().Format(time.RFC3339)
	switch {
	case !now.Before(expires.Time):
		return Expiry{
			Phase: Expired, Message: "the exception expired at " + when + ": delete it, or set a later spec.expires",
		}
	case !now.Before(expires.Add(-policy.LastWeek)):
		return Expiry{
			ExpiresSoon, "the exception expires at " + when + ": mend what it covers, or set a later spec.expires",
			expires.Time,
		}
	}
	return Expiry{InForce, "the exception expires at " + when, expires.Add(-policy.LastWeek)}
}

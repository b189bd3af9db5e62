package released

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Features are what a program was seen to have, each as one line such as "--output: shorthand -o".
type Features = sets.Set[string]

// RequireKept fails the test for each feature of the release that the checkout lacks.
func RequireKept(t testing.TB, released, current Features) {
	t.Helper()
	if len(released) == 0 {
		t.Error("the release shows nothing to compare")
	}
	for _, feature := range sets.List(released.Difference(current)) {
		t.Errorf("released, and now gone or changed: %s", feature)
	}
}

// RequireShown fails the test unless the release has these features. Without it, an input or a parser that finds
// too little would let a comparison pass.
func RequireShown(t testing.TB, released Features, features ...string) {
	t.Helper()
	for _, feature := range features {
		if !released.Has(feature) {
			t.Fatalf("the release does not show %q, but only %q", feature, sets.List(released))
		}
	}
}

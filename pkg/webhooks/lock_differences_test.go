package webhooks

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// twoTexts returns two versions of a JSON value. They have what no encoder writes: repeated keys, keys out of order,
// and one value in two spellings.
func twoTexts(random *rand.Rand, depth int) (before, after string) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	leaf := func() string {
		return pick(`"a"`, `"\u0061"`, `"b c"`, `""`, `1`, `1.0`, `12`, `true`, `null`, `{}`, `{ }`, `[]`,
			`{"name":"a"}`, `{"name":"a","z":1}`, `{"name":1}`, `{"name":[]}`)
	}
	if depth <= 0 || random.IntN(8) == 0 {
		if before = leaf(); random.IntN(3) == 0 {
			return before, leaf()
		}
		return before, before
	}
	size, below := 1+random.IntN(3), depth-1
	switch {
	case depth > 3:
		size = 1
	case random.IntN(20) == 0:
		size, below = 60, 0
	}
	isList := random.IntN(2) == 0
	var befores, afters []string
	for i := range size {
		key, depth := "", below
		if !isList {
			key = `"` + pick("name", "name", "z", "a/b", strconv.Itoa(i)) + `":`
		}
		if key == `"name":` {
			depth = 0
		}
		before, after := twoTexts(random, depth)
		befores = append(befores, key+before)
		if random.IntN(100) > 0 {
			afters = append(afters, key+after)
		}
	}
	if isList {
		return "[" + strings.Join(befores, ",") + "]", "[" + strings.Join(afters, ",") + "]"
	}
	return "{" + strings.Join(befores, ",") + "}", "{" + strings.Join(afters, ",") + "}"
}

func TestChangesAreNamedFromTheTextAsFromTheObjects(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	l := &locks{}
	results := map[result]int{}
	for range 10000 {
		const metadata = `"metadata":{"annotations":{"belay.dev/create-only":"true"},"labels":`
		before, after := twoTexts(random, 0)
		before, after = "{"+metadata+before+"}", "{"+metadata+after+"}"
		for range 1 + random.IntN(3) {
			key := `,"` + []string{"spec", "data", "name", "status"}[random.IntN(4)] + `":`
			stored, proposed := twoTexts(random, []int{1, 2, 3, 3, 20}[random.IntN(5)])
			before, after = before+key+stored, after+key+proposed
		}
		req := &admissionv1.AdmissionRequest{
			Name: "a", SubResource: []string{"", "", "resize", "status"}[random.IntN(4)],
			OldObject: runtime.RawExtension{Raw: []byte(before + "}")},
			Object:    runtime.RawExtension{Raw: []byte(after + "}")},
		}
		stored, storedErr := jsonvalue.Decode(req.OldObject.Raw)
		proposed, proposedErr := jsonvalue.Decode(req.Object.Raw)
		got, gotErr := l.validate(t.Context(), req)
		want, wantErr := l.verdict(t.Context(), req, newLockRequest(req, stored, proposed))
		if err := errors.Join(storedErr, proposedErr, gotErr, wantErr); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\nto %s\ngets %+v, %v; want %+v", req.OldObject.Raw, req.Object.Raw, got, err, want)
		}
		results[got.result()]++
	}
	if min(results[resultRefused], results[resultAllowed]) < 1000 {
		t.Errorf("too few of some result: %v", results)
	}
}

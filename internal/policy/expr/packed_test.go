package expr

import (
	"math/rand/v2"
	"testing"

	"github.com/google/cel-go/common/types/ref"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy/expr/exprtest"
)

func TestAPackedObjectReadsLikeADecodedOne(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	results := 0
	for i := range 600 {
		source := exprtest.Generate(random, []string{"B", "I", "S", "L", "A"}[i%5], 1+i%3)
		program, err := NewCompiler(nil, nil).Compile(source, everything)
		if err != nil {
			continue
		}
		object, exact := exprtest.Object(random), i%2 == 0
		eval := func(object any) (ref.Val, error) {
			run := Run{Inputs: fixedInputs{Object: object}, exact: exact}
			run.Start(Budget)
			return run.Eval(t.Context(), program)
		}
		want, wantErr := eval(object)
		got, err := eval(PackedValue(jsonvalue.Pack(object)))
		if (err != nil) != (wantErr != nil) || err == nil && (!same(got, want) || !same(want, got)) {
			t.Fatalf("%s\non %v\ngives %v, %v, want %v, %v", source, object, got, err, want, wantErr)
		}
		if err == nil {
			results++
		}
	}
	if results < 250 {
		t.Errorf("only %d expressions had a result", results)
	}
}

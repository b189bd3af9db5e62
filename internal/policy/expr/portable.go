package expr

import (
	"github.com/google/cel-go/cel"
)

// SizeLimits are the most items that a loop may walk, and the most text that a function may.
type SizeLimits struct{ items, text int64 }

func limitsOf(items int64) SizeLimits { return SizeLimits{items, 16 * items} }

// Levels are the limits that a Guard can have, the greatest first.
var Levels = [...]SizeLimits{
	limitsOf(8192), limitsOf(1024), limitsOf(256), limitsOf(128), limitsOf(64), limitsOf(32), limitsOf(16),
}

// Unbounded is far past any budget, and small enough to add up.
const Unbounded = 1 << 40

// A Portable is a condition that every supported API server accepts in a webhook entry.
type Portable struct {
	Source string
	// Costs bound its cost at each of the Levels, wherever a Guard of it is false. They are Unbounded if no Guard can.
	Costs [len(Levels)]int64

	walked []walkedInput
}

// NewPortable returns nil for a condition that is not portable.
func NewPortable(source string) *Portable {
	checked, issues := webhookEnv().Compile(source)
	if issues.Err() != nil || !checked.OutputType().IsExactType(cel.BoolType) {
		return nil
	}
	p, parsed := &Portable{Source: source}, parsePlain(source)
	for level, limits := range Levels {
		e := &estimator{limits: limits}
		p.Costs[level], p.walked = e.cost(parsed, nil), e.walked
		if e.failed {
			p.Costs[level] = Unbounded
		}
	}
	return p
}

// Fixed is for a condition of Belay's own, which walks no input. No step of one costs more than twice its text.
func Fixed(source string) *Portable {
	p := &Portable{Source: source}
	for level := range p.Costs {
		p.Costs[level] = 2 * int64(len(source))
	}
	return p
}

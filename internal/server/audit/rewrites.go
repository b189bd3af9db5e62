package audit

import (
	"encoding/json"
	"errors"
	"hash/maphash"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay-k8s/belay/internal/policy"
)

// Within one run, a patch is sent to an object this often at once, and from then on once a minute.
const rewriteBurst = 10

var errContested = errors.New("it is needed again and again, as when another writer keeps undoing it, so it is sent at most once a minute")

// rewrites keeps a fight with another controller over one object from running at full speed.
type rewrites map[[2]string]allowance

type allowance struct {
	run int64
	// text stands for what a status patch says, and is zero for any other.
	text uint64
	*rate.Limiter
}

// of returns what is left to a policy's patch in its present run. A status patch starts afresh whenever it
// has something else to say, so that the object's owner never waits for news.
func (r *rewrites) of(j *job, patch policy.Patch, documents []map[string]any) allowance {
	if *r == nil {
		*r = rewrites{}
	}
	var text uint64
	if patch.Status {
		encoded, _ := json.Marshal(documents) // A document that does not marshal is never sent.
		text = maphash.Bytes(hashSeed, encoded)
	}
	key := [2]string{j.Name(), patch.Field}
	if known, ok := (*r)[key]; !ok || known.run != j.run || known.text != text {
		(*r)[key] = allowance{j.run, text, rate.NewLimiter(rate.Every(time.Minute), rewriteBurst)}
	}
	return (*r)[key]
}

package audit

import (
	"encoding/json"
	"errors"
	"hash/maphash"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay-k8s/belay/internal/policy"
)

// patchBurst is how often one run may send a patch to an object without delay. After that it is once a minute.
const patchBurst = 10

var errContested = errors.New(
	"it is needed again and again, as when another writer keeps undoing it, so it is sent at most once a minute")

// patchLimits slow down a fight with another controller over one object. The key is the policy and the patch.
type patchLimits map[[2]string]patchLimit

type patchLimit struct {
	run int64
	// text is a digest of a status patch's content, and zero for any other patch.
	text uint64
	*rate.Limiter
}

// of returns the limit of a policy's patch in its current run. A status patch gets a new limit whenever its content
// changes, so that a new result is never delayed.
func (l *patchLimits) of(j *job, patch policy.Patch, documents []map[string]any) patchLimit {
	if *l == nil {
		*l = patchLimits{}
	}
	var text uint64
	if patch.Status {
		encoded, _ := json.Marshal(documents) // A document that does not marshal is never sent.
		text = maphash.Bytes(hashSeed, encoded)
	}
	key := [2]string{j.Name(), patch.Field}
	if known, ok := (*l)[key]; !ok || known.run != j.run || known.text != text {
		(*l)[key] = patchLimit{j.run, text, rate.NewLimiter(rate.Every(time.Minute), patchBurst)}
	}
	return (*l)[key]
}

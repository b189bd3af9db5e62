package audit

import (
	"context"
	"hash/maphash"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/clusterdata"
)

// readData returns a digest of a policy's parameters and lookups, and why any of them cannot be read.
func readData(
	ctx context.Context, p *policy.Policy, objects *clusterdata.Objects,
) (digest uint64, failures []scanFailure, loading bool) {
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	for _, query := range p.Queries() {
		if unavailable := objects.Unavailable(query); unavailable != nil {
			loading = loading || unavailable.Reason == "Loading"
			failures = append(failures, scanFailure{unavailable.Reason, unavailable.Message})
			hash.WriteString(unavailable.Reason)
			continue
		}
		found, _ := objects.Find(ctx, query) // If the watch has failed since the check above, plan is called again.
		for _, object := range found {
			hash.WriteString(jsonvalue.At[string](object, "metadata", "resourceVersion"))
			hash.WriteString(",")
		}
	}
	return hash.Sum64(), failures, loading
}

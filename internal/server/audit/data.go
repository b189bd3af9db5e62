package audit

import (
	"hash/maphash"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/server/clusterdata"
)

// readData returns a digest of a policy's parameters and lookups, and why any of them cannot be read.
func readData(p *policy.Policy, objects *clusterdata.Objects) (digest uint64, failures []scanFailure, loading bool) {
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	for _, query := range p.Queries() {
		table, unavailable := objects.Table(query)
		if unavailable != nil {
			loading = loading || unavailable.Reason == clusterdata.Loading
			failures = append(failures, scanFailure{unavailable.Reason, unavailable.Message})
			hash.WriteString(unavailable.Reason)
			continue
		}
		maphash.WriteComparable(&hash, table.Revision())
	}
	return hash.Sum64(), failures, loading
}

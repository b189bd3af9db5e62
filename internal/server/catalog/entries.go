package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-k8s/belay/internal/policy"
	"github.com/belay-k8s/belay/internal/policy/entries"
)

// An Entry is a webhook entry with its Route, the end of its URL path.
//
// The API server and each replica learn of a change at different moments. So Route starts with a digest of the
// revisions that the entry was made from, by which a replica can tell that it is behind. After that come the marks of
// its policies that read data, each after a dot, by which a replica can tell that another has loaded it.
//
// The Route of a mutating entry also lists its policies, so that each mutation runs exactly once even while one side is
// behind. So does that of an entry which only the leader has made, such as a screened one.
type Entry struct {
	entries.Entry
	Route string
}

// A Layout is the entries of one webhook configuration, in order.
type Layout []Entry

// Entries are the ways to register policies in one webhook configuration.
type Entries struct {
	// Layouts has the best first. A replica answers for the entries of them all, so the leader is free to choose.
	Layouts []Layout

	unmerged  []entries.Entry
	revisions map[string]policyRevision
	// known has the routes that every replica has made for itself. It is nil while they are being made.
	known map[string]*policy.Set
}

// A policyRevision is what a Route says of one policy.
type policyRevision struct {
	// text is a digest of the revisions of the policy and its exceptions.
	text string
	// dataMark is empty for a policy that reads no data.
	dataMark string
}

const (
	// maxDataMarks keeps a Route's first part to the 253 characters that it may have. Past it, allData stands for all.
	maxDataMarks = 24
	allData      = "all"
)

func dataMarkOf(r revision) string { return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, r))) }

// With returns the Entries for other unmerged entries of the same policies.
func (e Entries) With(unmerged []entries.Entry) Entries {
	e.unmerged, e.Layouts = unmerged, nil
	for _, merged := range entries.Layouts(unmerged) {
		layout := make(Layout, len(merged))
		for i, entry := range merged {
			layout[i] = Entry{Entry: entry, Route: e.routeOf(entry)}
		}
		e.Layouts = append(e.Layouts, layout)
	}
	return e
}

// Unmerged returns the entries that the Layouts are made of.
func (e Entries) Unmerged() []entries.Entry { return e.unmerged }

func (e Entries) routeOf(entry entries.Entry) string {
	if !entry.Mutating {
		if route := e.revisionsOf(entry.Key, entry.Policies); e.known == nil || e.known[route] != nil {
			return route
		}
	}
	return e.listing(entry.Policies)
}

// listing returns a route that any replica can check and resolve, without having made the entry.
func (e Entries) listing(policies []string) string {
	return e.revisionsOf("", policies) + "/" + strings.Join(policies, "/")
}

func (e Entries) revisionsOf(key string, policies []string) string {
	digest := sha256.New()
	fmt.Fprintln(digest, key)
	var marks []string
	for _, name := range policies {
		fmt.Fprint(digest, e.revisions[name].text)
		if mark := e.revisions[name].dataMark; mark != "" {
			marks = append(marks, mark)
		}
	}
	if len(marks) > maxDataMarks {
		marks = []string{allData}
	}
	return strings.Join(slices.Insert(marks, 0, hex.EncodeToString(digest.Sum(nil)[:8])), ".")
}

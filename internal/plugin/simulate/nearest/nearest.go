// Package nearest suggests what a misspelt or removed kind was meant to be.
package nearest

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// Kind returns the known kind that was probably meant: the same kind in
// another version or group, or one that differs by a typo.
func Kind(wanted schema.GroupVersionKind, known []schema.GroupVersionKind) schema.GroupVersionKind {
	const longestKind = 63
	if len(wanted.Kind) > longestKind {
		return schema.GroupVersionKind{}
	}
	typos := func(k schema.GroupVersionKind) int {
		return editDistance(strings.ToLower(wanted.Kind), strings.ToLower(k.Kind))
	}
	near := slices.DeleteFunc(slices.Clone(known), func(k schema.GroupVersionKind) bool {
		return typos(k) > 1+len(wanted.Kind)/5
	})
	if len(near) == 0 {
		return schema.GroupVersionKind{}
	}
	return slices.MinFunc(near, func(a, b schema.GroupVersionKind) int {
		return cmp.Or(
			typos(a)-typos(b),
			editDistance(wanted.Group, a.Group)-editDistance(wanted.Group, b.Group),
			min(editDistance(wanted.Version, a.Version), 1)-min(editDistance(wanted.Version, b.Version), 1),
			version.CompareKubeAwareVersionStrings(b.Version, a.Version),
			cmp.Compare(a.String(), b.String()),
		)
	})
}

// editDistance counts insertions, deletions, replacements and swaps of neighbours.
func editDistance(a, b string) int {
	beforeLast, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := last[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], beforeLast[j-2]+1)
			}
		}
		beforeLast, last, row = last, row, beforeLast
	}
	return last[len(b)]
}

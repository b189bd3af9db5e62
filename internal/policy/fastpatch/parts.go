package fastpatch

import (
	"slices"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// partDepth is where an object is split into parts, such as spec.containers. The caller gives a patcher only the parts
// that a patch names, so nothing in the others is a reason to decline.
const partDepth = 2

// partsSurviveEncoding is survivesEncoding of the parts that the operations name.
func partsSurviveEncoding(object map[string]any, operations []operation) bool {
	for _, o := range operations {
		if !partSurvivesEncoding(object, o.Path) || o.From != "" && !partSurvivesEncoding(object, o.From) {
			return false
		}
	}
	return survivesEncoding(object["apiVersion"], 1) && survivesEncoding(object["kind"], 1)
}

func partSurvivesEncoding(object map[string]any, text string) bool {
	path, ok := parsePointer(text)
	if !ok {
		return false
	}
	if slices.Contains(path, "") {
		return survivesEncoding(object, 0)
	}
	if fields := jsonvalue.At[map[string]any](object, path[0]); fields != nil && len(path) >= partDepth {
		return survivesEncoding(fields[path[1]], partDepth)
	}
	return survivesEncoding(object[path[0]], 1)
}

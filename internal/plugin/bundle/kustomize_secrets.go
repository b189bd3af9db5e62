package bundle

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
)

// quotable is what a build has read that may hold a Secret's values. kustomize's
// errors quote literals, patches, env files and whole objects.
type quotable struct {
	sawSecret bool
	// texts are of no known form, so that any word of them may be a value.
	texts   []string
	objects []map[string]any
}

func (q *quotable) addFile(raw []byte, objects []Object) {
	q.sawSecret = q.sawSecret || bytes.Contains(raw, []byte("Secret")) || bytes.Contains(raw, []byte("secretGenerator"))
	if len(objects) == 0 {
		q.texts = append(q.texts, string(raw))
	}
	for _, object := range objects {
		q.objects = append(q.objects, object.Object)
	}
}

func (q *quotable) addKustomization(fields map[string]any) {
	q.sawSecret = q.sawSecret || fields["secretGenerator"] != nil
	for _, field := range []string{"secretGenerator", "patches", "patchesJson6902", "patchesStrategicMerge", "generators", "transformers"} {
		for _, entry := range jsonvalue.At[[]any](fields, field) {
			settings, _ := entry.(map[string]any)
			q.sawSecret = q.sawSecret || jsonvalue.At[string](settings, "target", "kind") == "Secret"
			for _, value := range append([]any{settings["patch"]}, jsonvalue.At[[]any](settings, "literals")...) {
				if inline, ok := value.(string); ok {
					q.addFile([]byte(inline), nil)
				}
			}
			if inline, _ := entry.(string); strings.Contains(inline, ":") {
				q.addFile([]byte(inline), nil)
			}
		}
	}
}

var (
	wordOfValue = regexp.MustCompile(`[^\s"'=:,{}\[\]\\]+`)
	byteList    = regexp.MustCompile(`\[\d+( \d+)+\]`)
)

func (q *quotable) redact(message string) string {
	if !q.sawSecret {
		return message
	}
	message = secrets.Of(q.objects...).Redact(byteList.ReplaceAllString(message, secrets.Mask))
	read := map[string]bool{}
	for _, text := range q.texts {
		for _, word := range wordOfValue.FindAllString(text, -1) {
			read[word] = true
		}
	}
	return wordOfValue.ReplaceAllStringFunc(message, func(word string) string {
		if read[word] {
			return secrets.Mask
		}
		return word
	})
}

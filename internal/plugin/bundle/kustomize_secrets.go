package bundle

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/belay-k8s/belay/internal/jsonvalue"
	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
)

// A buildRedactor collects what a kustomize build reads that may hold a Secret's values, to mask them in its errors.
// Those errors quote literals, patches, env files and whole objects.
type buildRedactor struct {
	sawSecret bool
	// texts are not manifests, so any word in them may be a Secret's value.
	texts   []string
	objects []map[string]any
}

func (r *buildRedactor) addFile(raw []byte, objects []Object) {
	r.sawSecret = r.sawSecret || bytes.Contains(raw, []byte("Secret")) || bytes.Contains(raw, []byte("secretGenerator"))
	if len(objects) == 0 {
		r.texts = append(r.texts, string(raw))
	}
	for _, object := range objects {
		r.objects = append(r.objects, object.Object)
	}
}

func (r *buildRedactor) addKustomization(docs []manifest.Document) {
	for _, doc := range docs {
		fields, _ := doc.Value.(map[string]any)
		r.sawSecret = r.sawSecret || fields["secretGenerator"] != nil
		for _, field := range []string{
			"secretGenerator", "patches", "patchesJson6902", "patchesStrategicMerge", "generators", "transformers",
		} {
			for _, entry := range jsonvalue.At[[]any](fields, field) {
				settings, _ := entry.(map[string]any)
				r.sawSecret = r.sawSecret || jsonvalue.At[string](settings, "target", "kind") == "Secret"
				for _, value := range append([]any{settings["patch"]}, jsonvalue.At[[]any](settings, "literals")...) {
					if inline, ok := value.(string); ok {
						r.addFile([]byte(inline), nil)
					}
				}
				if inline, _ := entry.(string); strings.Contains(inline, ":") {
					r.addFile([]byte(inline), nil)
				}
			}
		}
	}
}

var (
	wordOfValue = regexp.MustCompile(`[^\s"'=:,{}\[\]\\]+`)
	byteList    = regexp.MustCompile(`\[\d+( \d+)+\]`)
)

func (r *buildRedactor) redact(message string) string {
	if !r.sawSecret {
		return message
	}
	message = secrets.Of(r.objects...).Redact(byteList.ReplaceAllString(message, secrets.Mask))
	read := map[string]bool{}
	for _, text := range r.texts {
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

package changes

import (
	"encoding/base64"

	"github.com/belay-k8s/belay/internal/plugin/manifest"
	"github.com/belay-k8s/belay/internal/plugin/secrets"
)

// secretData compares a Secret's values, each of which may be declared in data or in stringData.
func (w *walker) secretData(top position) {
	data := top.field("data")
	stringData := manifest.Field(top.declared, "stringData")
	for _, key := range data.keys() {
		p := data.field(key)
		before := p.defaulted
		if before == nil {
			before = p.stored
		}
		if before == p.admitted || isZero(before) && isZero(p.admitted) {
			continue
		}
		w.report(p.path, masked(before), masked(p.admitted))
		if p.defaulted == nil {
			continue
		}
		w.tree.Edited = true
		encoded, _ := p.admitted.(string)
		switch text := manifest.Field(stringData, key); {
		case p.admitted == nil:
			manifest.RemoveField(stringData, key)
			manifest.RemoveField(data.declared, key)
		case text != nil:
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			manifest.SetValue(text, string(decoded))
		case p.declared != nil:
			manifest.SetValue(p.declared, encoded)
		}
	}
}

func masked(value any) any {
	if value == nil {
		return nil
	}
	return secrets.Mask
}

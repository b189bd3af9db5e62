package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay-k8s/belay/internal/jsonvalue"
)

// A Release is one revision of an installed chart.
type Release struct {
	Revision int `json:"version"`
	// Manifest is the YAML of its objects, without its hooks and crds/.
	Manifest    string `json:"manifest"`
	ApplyMethod string `json:"apply_method"`
}

// ClientSide reports whether Helm upgrades the release by patches, as Helm 3 does, and not by server-side apply.
func (r *Release) ClientSide() bool { return r.ApplyMethod != "ssa" }

// RecordsOf selects the Secrets or ConfigMaps in which Helm stores the revisions of a release.
func RecordsOf(name string) (labels.Selector, error) {
	return labels.ValidatedSelectorFromSet(labels.Set{"owner": "helm", "name": name})
}

// Installed returns the revision that an upgrade starts from, or nil if "helm upgrade --install" would install.
func Installed(records []map[string]any) (*Release, error) {
	label := func(record map[string]any, key string) string {
		return jsonvalue.At[string](record, "metadata", "labels", key)
	}
	revision := func(record map[string]any) int {
		number, _ := strconv.Atoi(label(record, "version"))
		return number
	}
	newestFirst := slices.SortedFunc(slices.Values(records), func(a, b map[string]any) int {
		return revision(b) - revision(a)
	})
	if len(records) == 0 || label(newestFirst[0], "status") == "uninstalled" {
		return nil, nil
	}
	if status := label(newestFirst[0], "status"); strings.HasPrefix(status, "pending-") ||
		status == "uninstalling" {
		return nil, fmt.Errorf("revision %d is %s, and Helm starts no upgrade until that has ended",
			revision(newestFirst[0]), status)
	}
	last, err := decode(newestFirst[0])
	deployed := slices.IndexFunc(newestFirst, func(r map[string]any) bool { return label(r, "status") == "deployed" })
	if err != nil || deployed <= 0 {
		return last, err
	}
	// After a failed upgrade, Helm compares with the revision that was deployed, but applies as the last one did.
	release, err := decode(newestFirst[deployed])
	if err != nil {
		return nil, err
	}
	release.ApplyMethod = last.ApplyMethod
	return release, nil
}

// maxRelease bounds what one record may expand to.
const maxRelease = 128 << 20

// A RecordError is a Secret or ConfigMap that has the labels of a release, and does not hold one.
type RecordError struct{ Name string }

// Error leaves the cause out, since that may quote the release's values.
func (e *RecordError) Error() string { return e.Name + " does not hold a release as Helm stores one" }

func decode(record map[string]any) (*Release, error) {
	var data io.Reader = bytes.NewBufferString(jsonvalue.At[string](record, "data", "release"))
	if record["kind"] == "Secret" {
		data = base64.NewDecoder(base64.StdEncoding, data)
	}
	release := &Release{}
	text, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, data))
	if err != nil || json.NewDecoder(io.LimitReader(text, maxRelease)).Decode(release) != nil {
		return nil, &RecordError{Name: jsonvalue.At[string](record, "metadata", "name")}
	}
	return release, nil
}

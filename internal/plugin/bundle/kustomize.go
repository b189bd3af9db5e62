package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/belay-k8s/belay/internal/plugin/manifest"
)

// kustomize builds a folder, and traces each object to the manifest that it came from.
func kustomize(reader *manifest.Reader, folder string) ([]Object, error) {
	// kustomize would take a mistyped path for a repository, and try to clone it.
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return nil, &manifest.Error{File: folder, Err: errors.New("-k takes a folder that holds a kustomization.yaml")}
	}
	files := &tracingFS{FileSystem: filesys.MakeFsOnDisk(), folder: folder, objects: map[string][]Object{}}
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, folder)
	if err != nil {
		return nil, files.explain(err)
	}
	var objects []Object
	for _, built := range resources.Resources() {
		source := files.sourceOf(built)
		if !files.keepOrigins {
			if err := built.SetOrigin(nil); err != nil {
				return nil, err
			}
		}
		text, err := built.AsYAML()
		if err != nil {
			return nil, &manifest.Error{
				File: source.File, Line: source.Line, Err: errors.New(files.redactor.redact(err.Error())),
			}
		}
		docs, err := reader.Objects(source.File, bytes.NewReader(text))
		if fault, ok := errors.AsType[*manifest.Error](err); ok {
			fault.Line = source.Line
			return nil, fault
		}
		for i := range docs {
			docs[i].Line = source.Line
		}
		objects = append(objects, newObjects(docs)...)
	}
	return objects, nil
}

// tracingFS reads manifests for kustomize as Load reads them, within the same
// limits, and notes what each file declares.
type tracingFS struct {
	filesys.FileSystem
	folder string
	reader manifest.Reader

	// root is the first kustomization read, which is the folder's own.
	root string
	// keepOrigins says that root itself asks for origin annotations.
	keepOrigins bool
	objects     map[string][]Object
	// lastErr is what was wrong with the file read last.
	lastErr  *manifest.Error
	redactor buildRedactor
}

func (t *tracingFS) ReadFile(path string) ([]byte, error) {
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
	if isKustomization && t.root == "" && t.Exists(path) {
		t.root = path
		return t.readRoot()
	}
	if !t.Exists(path) || t.IsDir(path) {
		return t.FileSystem.ReadFile(path)
	}
	docs, known := t.objects[path]
	if !known {
		found, err := t.reader.FileObjects(path)
		t.lastErr, _ = errors.AsType[*manifest.Error](err)
		if errors.Is(err, manifest.ErrLimit) {
			return nil, err
		}
		docs = newObjects(found)
		t.objects[path] = docs
	}
	raw, err := t.FileSystem.ReadFile(path)
	if isKustomization {
		settings, _ := new(manifest.Reader).FileDocuments(path)
		t.redactor.addKustomization(settings)
	} else if !known {
		t.redactor.addFile(raw, docs)
	}
	if err != nil || len(docs) == 0 && !isKustomization {
		return raw, err // not a manifest: a generator must get its data unchanged
	}
	text, err := manifest.Decode(raw)
	return []byte(text), err
}

// readRoot reads the root kustomization, and makes it ask for origin annotations, which name each object's file.
func (t *tracingFS) readRoot() ([]byte, error) {
	docs, err := t.reader.FileDocuments(t.root)
	t.lastErr, _ = errors.AsType[*manifest.Error](err)
	if err != nil || len(docs) == 0 {
		return nil, err
	}
	t.redactor.addKustomization(docs)
	if fields, ok := docs[0].Value.(map[string]any); ok {
		options, _ := fields["buildMetadata"].([]any)
		t.keepOrigins = slices.Contains(options, any(types.OriginAnnotations))
		if !t.keepOrigins {
			fields["buildMetadata"] = append(options, types.OriginAnnotations)
		}
	}
	return json.Marshal(docs[0].Value)
}

// explain returns the error of a failed build. If a bad file caused it, that is our own error, which has the line.
func (t *tracingFS) explain(err error) error {
	f := t.lastErr
	if f != nil && (errors.Is(f, manifest.ErrLimit) || f.File == t.root ||
		strings.Contains(err.Error(), "'"+filepath.Base(f.File)+"'") ||
		strings.Contains(err.Error(), "/"+filepath.Base(f.File)+"'")) {
		return &manifest.Error{File: t.displayPath(f.File), Line: f.Line, Err: f.Err}
	}
	return &manifest.Error{File: t.folder, Err: errors.New(t.redactor.redact(err.Error()))}
}

// displayPath returns an absolute path as the user would write it.
func (t *tracingFS) displayPath(path string) string {
	relative, err := filepath.Rel(filepath.Dir(t.root), path)
	if err != nil {
		return path
	}
	return filepath.Join(t.folder, relative)
}

func (t *tracingFS) sourceOf(built *resource.Resource) Source {
	origin, err := built.GetOrigin()
	if err != nil || origin == nil || origin.Repo != "" {
		return Source{t.displayPath(t.root), 1}
	}
	if origin.Path == "" {
		return Source{filepath.Join(t.folder, origin.ConfiguredIn), 1}
	}
	// Overlays add prefixes and suffixes, so the original is the longest declared name that the built name contains.
	source := Source{filepath.Join(t.folder, origin.Path), 1}
	best := -1
	for _, declared := range t.objects[filepath.Join(filepath.Dir(t.root), origin.Path)] {
		score := 2 * len(declared.GetName())
		if declared.GetNamespace() == built.GetNamespace() {
			score++
		}
		if declared.GetKind() == built.GetKind() && strings.Contains(built.GetName(), declared.GetName()) &&
			score > best {
			source.Line = declared.Source.Line
			best = score
		}
	}
	return source
}

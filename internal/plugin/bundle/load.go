package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay-k8s/belay/internal/plugin/manifest"
)

// Input says where a bundle's manifests are.
type Input struct {
	// Paths are files, folders, or "-" for Stdin. Of a folder, the files that end
	// in .yaml, .yml or .json are read.
	Paths []string
	// Recursive also reads the folders within a folder.
	Recursive bool
	// Kustomization is a folder to build with kustomize.
	Kustomization string
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Helm reads the output of "helm template" as Helm does: of a key that is set twice the last value holds, and an
	// object may be declared twice.
	Helm bool
}

// Object is one manifest of a bundle. Callers may also make their own.
type Object struct {
	*unstructured.Unstructured
	Source Source

	// document has the comments and the order that Capture keeps.
	document manifest.Document
}

// Source is where an object's manifest starts. Line is 0 where it is not known.
type Source struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (s Source) String() string {
	if s.Line == 0 {
		return s.File
	}
	return fmt.Sprintf("%s:%d", s.File, s.Line)
}

const stdinName = "<stdin>"

func (in Input) names() string {
	var names []string
	for _, path := range slices.Concat(in.Paths, []string{in.Kustomization}) {
		if path == "-" {
			path = stdinName
		}
		if path != "" {
			names = append(names, path)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "the input")
}

// Load reads a bundle, in the order of its files. Every error is an *InputError:
// text that cannot be read, an object declared twice, input past a limit, or no
// object at all.
func Load(in Input) ([]Object, error) {
	objects, err := load(in)
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		return nil, &InputError{Source: Source{fault.File, fault.Line}, Err: fault.Err}
	}
	if err != nil {
		return nil, &InputError{Err: err}
	}
	if len(objects) == 0 {
		return nil, &InputError{Err: fmt.Errorf("no objects in %s", in.names())}
	}
	if in.Helm {
		return objects, nil
	}
	seen := Declarations{}
	for _, object := range objects {
		if err := seen.Add(IdentityOf(object.Unstructured), object.Source); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// LoadRelease reads the manifest of an installed Helm release, which may be empty.
func LoadRelease(name string, text io.Reader) ([]Object, error) {
	docs, err := (&manifest.Reader{Helm: true}).Objects(name, text)
	return newObjects(docs), err
}

func load(in Input) ([]Object, error) {
	reader := manifest.Reader{Helm: in.Helm}
	var objects []Object
	for _, path := range in.Paths {
		docs, err := readPath(&reader, in, path)
		if err != nil {
			return nil, err
		}
		objects = append(objects, newObjects(docs)...)
	}
	if in.Kustomization == "" {
		return objects, nil
	}
	built, err := kustomize(&reader, in.Kustomization)
	return append(objects, built...), err
}

func readPath(reader *manifest.Reader, in Input, path string) ([]manifest.Document, error) {
	if path == "-" {
		if in.Stdin == nil {
			return nil, errors.New(`the path "-" needs Stdin`)
		}
		return reader.Objects(stdinName, in.Stdin)
	}
	files, err := manifest.Files(path, in.Recursive)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, &manifest.Error{
			File: path, Err: errors.New("this folder has no .yaml, .yml or .json file; -R reads the folders within it"),
		}
	}
	var docs []manifest.Document
	for _, file := range files {
		found, err := reader.FileObjects(file)
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
	return docs, nil
}

func newObjects(docs []manifest.Document) []Object {
	objects := make([]Object, len(docs))
	for i, doc := range docs {
		objects[i] = Object{
			&unstructured.Unstructured{Object: doc.Value.(map[string]any)}, Source{doc.File, doc.Line}, doc,
		}
	}
	return objects
}

// TreeOf returns an object as a YAML tree that can be edited, with the comments and the order of its manifest.
func TreeOf(object Object) *manifest.Tree { return manifest.TreeOf(object.document, object.Object) }

// ChartFileOf returns the file that "helm template" rendered an object from, or "".
func ChartFileOf(object Object) string { return object.document.ChartFile }

// WarningsOf returns what is doubtful in the text of an object's manifest.
func WarningsOf(object Object) []string { return object.document.Warnings }

// IsListItem reports whether an object was read from a List.
func IsListItem(object Object) bool { return object.document.IsListItem() }

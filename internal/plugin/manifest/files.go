package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files returns path if it is a file, or else the YAML and JSON files in that
// folder, by name. Hidden files, such as editors leave behind, are skipped.
func Files(path string, recursive bool) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	var files []string
	for _, entry := range entries {
		name := filepath.Join(path, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir() && recursive:
			nested, err := Files(name, true)
			if err != nil {
				return nil, err
			}
			files = append(files, nested...)
		case !entry.IsDir() && hasManifestName(name):
			files = append(files, name)
		}
	}
	return files, nil
}

func hasManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// FileObjects is Objects for a file on disk.
func (r *Reader) FileObjects(path string) ([]Document, error) { return readFile(path, r.Objects) }

// FileDocuments is Documents for a file on disk.
func (r *Reader) FileDocuments(path string) ([]Document, error) { return readFile(path, r.Documents) }

func readFile(path string, read func(string, io.Reader) ([]Document, error)) ([]Document, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fileError(path, err)
	}
	defer file.Close()
	return read(path, file)
}

func fileError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{File: path, Err: err}
}

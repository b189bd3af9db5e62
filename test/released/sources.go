package released

import (
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

// Source returns the source of the latest release.
func Source(t testing.TB) e2e.Source {
	t.Helper()
	source, err := e2e.Released()
	e2e.Must(t, err)
	return source
}

// Program builds one of the source's programs, and returns its path.
func Program(t testing.TB, source e2e.Source, name string) string {
	t.Helper()
	path, err := source.Build(name)
	e2e.Must(t, err)
	return path
}

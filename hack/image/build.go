package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// user is numeric, since a kubelet cannot tell that a named user is not root.
const user = "65532:65532"

func buildIndex(version string) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := buildImage(version, architecture)
		if err != nil {
			return nil, fmt.Errorf("building for %s: %w", architecture, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	return index, nil
}

// buildImage holds one file. It needs no CA roots, since the server talks only to its cluster's API server.
// Nothing in it has a date, so the same source gives the same digest.
func buildImage(version, architecture string) (v1.Image, error) {
	server, err := compile(version, architecture)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	if err := archive.WriteHeader(&tar.Header{Name: "belay", Mode: 0o555, Size: int64(len(server))}); err != nil {
		return nil, err
	}
	_, err = archive.Write(server)
	if err := errors.Join(err, archive.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files.Bytes())), nil
	},
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1),
		types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/belay"}, User: user, Labels: map[string]string{
			"org.opencontainers.image.title":    "belay",
			"org.opencontainers.image.version":  version,
			"org.opencontainers.image.licenses": "Apache-2.0",
		}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// compile keeps its output, which spares the next run the link if nothing has changed.
func compile(version, architecture string) ([]byte, error) {
	path := filepath.Join("bin", "linux-"+architecture, "webhook")
	build := exec.Command("go", "build", "-trimpath", "-o", path,
		"-ldflags=-s -w -X github.com/belay-k8s/belay/internal/install.version="+version, "./cmd/webhook")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

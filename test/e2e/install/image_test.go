package install

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestMakeDeployPushesAnImageWhoseServerEnforces(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, dist := strings.TrimPrefix(server.URL, "http://")+"/belay:test", t.TempDir()
	cluster.Run(t.Context(), "", "make", "-C", e2e.Root(), "image", "deploy", "IMG="+tag, "VERSION=test", "DIST="+dist).
		Succeeds(t)

	// The digest on the cluster is that of the layout, from another run of the build.
	written, err := layout.ImageIndexFromPath(filepath.Join(dist, "image"))
	e2e.Must(t, err)
	listed, err := written.IndexManifest()
	e2e.Must(t, err)
	deployed := tag + "@" + listed.Manifests[0].Digest.String()
	kubectl(t, "get deployment/belay -n belay-system -o jsonpath={.spec.template.spec.containers[0].image}").Succeeds(t,
		deployed)

	program := filepath.Join(t.TempDir(), "belay")
	for architecture, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		binary := pullEntrypoint(t, deployed, architecture)
		executable, err := elf.NewFile(bytes.NewReader(binary))
		e2e.Must(t, err)
		if executable.Machine != machine ||
			slices.ContainsFunc(executable.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Errorf("the server for %s is for %s, or is not static", architecture, executable.Machine)
		}
		if bytes.Contains(binary, []byte("sigs.k8s.io/kustomize")) {
			t.Error("the server links kustomize")
		}
		if architecture == runtime.GOARCH {
			e2e.Must(t, os.WriteFile(program, binary, 0o700))
		}
	}
	if runtime.GOOS != "linux" {
		t.Skip("the image's server runs only on Linux")
	}
	cluster.Run(t.Context(), "", program, "--version").Succeeds(t, "test")
	cluster.ServerProgram = program
	defer func() { cluster.ServerProgram = "" }()
	install(t, filepath.Join(dist, "deploy"))
	tryChange(t, lockedConfigMap(t, "belay.dev/create-only=true")).Fails(t, "is create-only")
}

func pullEntrypoint(t *testing.T, reference, architecture string) []byte {
	t.Helper()
	digest, err := name.NewDigest(reference)
	e2e.Must(t, err)
	image, err := remote.Image(digest, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
	e2e.Must(t, err)
	config, err := image.ConfigFile()
	e2e.Must(t, err)
	files := mutate.Extract(image)
	defer files.Close()
	archive := tar.NewReader(files)
	header, err := archive.Next()
	e2e.Must(t, err)
	if config.Config.User != "65532:65532" || !slices.Equal(config.Config.Entrypoint, []string{"/" + header.Name}) ||
		header.Mode&0o005 != 0o005 {
		t.Fatalf("user %s cannot run %v, given the file %s with mode %o",
			config.Config.User, config.Config.Entrypoint, header.Name, header.Mode)
	}
	binary, err := io.ReadAll(archive)
	e2e.Must(t, err)
	return binary
}

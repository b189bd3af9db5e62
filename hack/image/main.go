// Command image builds the server's OCI image with no container engine and no base image, and pushes it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type options struct {
	version, layout, push, overlay, kustomization string
}

func main() {
	var opts options
	flag.StringVar(&opts.version, "version", "dev", "The version that the server reports.")
	flag.StringVar(&opts.layout, "layout", "", "Write the image to this `folder`, as an OCI layout.")
	flag.StringVar(&opts.push, "push", "", "Push the image to this `reference`, with the credentials of docker login.")
	flag.StringVar(&opts.overlay, "overlay", "config/kustomize/standalone",
		"The `folder` that -kustomization builds on.")
	flag.StringVar(&opts.kustomization, "kustomization", "",
		"Write a kustomization with the pushed image to this `folder`.")
	flag.Parse()
	log.SetFlags(0)
	if err := run(opts); err != nil {
		log.Fatal(err)
	}
}

func run(opts options) error {
	// Before the build, which can take minutes.
	target, err := name.NewTag(opts.push)
	if err != nil && opts.push != "" {
		return err
	}
	index, err := buildIndex(opts.version)
	if err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	if opts.layout != "" {
		if err := writeLayout(opts.layout, index); err != nil {
			return err
		}
		fmt.Println("Wrote", digest, "to", opts.layout)
	}
	if opts.push == "" {
		return nil
	}
	if err := remote.WriteIndex(target, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", target, err)
	}
	fmt.Println("Pushed", digest, "to", target)
	if opts.kustomization == "" {
		return nil
	}
	return writeKustomization(opts.kustomization, opts.overlay, target, digest)
}

func writeLayout(dir string, index v1.ImageIndex) error {
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return folder.AppendIndex(index)
}

// writeKustomization pins the digest, so that pushing a tag again rolls the Deployment.
func writeKustomization(dir, overlay string, target name.Tag, digest v1.Hash) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		overlay, err = filepath.Abs(overlay)
	}
	if err == nil {
		overlay, err = filepath.Rel(dir, overlay)
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "kustomization.yaml"),
		fmt.Appendf(nil, `apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [%q]
images:
- {name: belay, newName: %q, newTag: %q, digest: %q}
`, overlay, target.Context(), target.TagStr(), digest), 0o644)
}

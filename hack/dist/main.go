// Command dist builds the kubectl plugin's release archives, and their checksums.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// completer is what kubectl runs to complete the plugin's arguments.
const completer = "#!/bin/sh\nexec kubectl-belay __complete \"$@\"\n"

func main() {
	version := flag.String("version", "dev", "the version to stamp")
	platforms := flag.String("platforms", "", "OS/ARCH pairs, separated by spaces")
	out := flag.String("out", "dist", "the folder to write to")
	flag.Parse()
	log.SetFlags(0)
	if err := release(*version, strings.Fields(*platforms), *out); err != nil {
		log.Fatal(err)
	}
}

func release(version string, platforms []string, out string) error {
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, platform := range platforms {
		system, architecture, _ := strings.Cut(platform, "/")
		files, err := build(version, system, architecture)
		if err != nil {
			return fmt.Errorf("building for %s: %w", platform, err)
		}
		pack, extension := packTar, "tar.gz"
		if system == "windows" {
			pack, extension = packZip, "zip"
		}
		archive, err := pack(files)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("kubectl-belay_%s_%s_%s.%s", version, system, architecture, extension)
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o644); err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
		log.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "checksums.txt"), sums.Bytes(), 0o644)
}

type file struct {
	name    string
	mode    fs.FileMode
	content []byte
}

func build(version, system, architecture string) ([]file, error) {
	folder, err := os.MkdirTemp("", "belay-dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	name := "kubectl-belay"
	if system == "windows" {
		name += ".exe"
	}
	command := exec.Command("go", "build", "-trimpath", "-o", filepath.Join(folder, name),
		"-ldflags", "-s -w -X github.com/belay-k8s/belay/internal/install.version="+version, "./cmd/kubectl-belay")
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	command.Stderr = os.Stderr
	if err := command.Run(); err != nil {
		return nil, err
	}
	program, err := os.ReadFile(filepath.Join(folder, name))
	if err != nil {
		return nil, err
	}
	licence, err := os.ReadFile("LICENSE")
	files := []file{{name, 0o755, program}, {"LICENSE", 0o644, licence}}
	if system != "windows" {
		files = append(files, file{"kubectl_complete-belay", 0o755, []byte(completer)})
	}
	return files, err
}

// The archives hold no times or owners, so that one commit always gives the same checksums.

func packTar(files []file) ([]byte, error) {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressed)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{
			Name: f.name, Mode: int64(f.mode), Size: int64(len(f.content)),
		}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), compressed.Close())
	return archive.Bytes(), err
}

func packZip(files []file) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, f := range files {
		entry, err := w.Create(f.name)
		if err == nil {
			_, err = entry.Write(f.content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}

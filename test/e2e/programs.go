package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const (
	defaultKubernetes = "1.34.3"
	helmVersion       = "4.2.0"
	setupEnvtest      = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3"
)

// findPrograms returns the folder with the control plane's programs, and installs them if need be.
func findPrograms(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return filepath.Abs(dir)
	}
	version := cmp.Or(os.Getenv("K8S_VERSION"), defaultKubernetes)
	if _, err := exec.LookPath("micromamba"); err != nil {
		// These bundles exist for only some patch releases, and have no controller manager or Helm.
		minor := version[:max(strings.LastIndex(version, "."), 0)]
		return output(exec.CommandContext(ctx, "go", "run", setupEnvtest, "use", minor+".x", "--print", "path"))
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "belay", "k8s-"+version)
	return filepath.Join(prefix, "bin"), alone(prefix, func() error {
		if _, err := os.Stat(filepath.Join(prefix, "bin", "kube-apiserver")); err == nil {
			return nil
		}
		fmt.Fprintf(os.Stderr, "Installing Kubernetes %s from conda-forge into %s\n", version, prefix)
		_, err := output(exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes",
			"--prefix", prefix, "--channel", "conda-forge",
			"kubernetes-server="+version, "kubernetes-client="+version, "etcd", "kubernetes-helm="+helmVersion))
		if err != nil {
			return errors.Join(err, os.RemoveAll(prefix))
		}
		return nil
	})
}

// Program returns the path of one of the cluster's programs, or "" if it is missing.
func (c *Cluster) Program(name string) string {
	if path, err := exec.LookPath(filepath.Join(c.programs, name)); err == nil {
		return path
	}
	if name != "helm" { // Any other must be of the cluster's version.
		return ""
	}
	path, _ := exec.LookPath(name)
	return path
}

// Root returns the root of the checkout.
var Root = sync.OnceValue(func() string {
	goMod, err := output(exec.Command("go", "env", "GOMOD"))
	if err != nil {
		panic(err)
	}
	return filepath.Dir(goMod)
})

// alone runs make while no other test package does so for the same path.
func alone(path string, make func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return make()
}

func output(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

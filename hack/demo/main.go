// Command demo starts a throwaway control plane with Belay, and shows real commands with their answers.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay-k8s/belay/test/e2e"
)

func main() {
	stay := flag.Bool("stay", false, "Show nothing, and keep the cluster up until interrupted.")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // So that "make demo | head" still cleans up.
	err := run(ctx, *stay)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, stay bool) error {
	fmt.Println("Starting a control plane on loopback.")
	if err := os.Chdir(e2e.Root()); err != nil {
		return err
	}
	if _, err := e2e.Build("kubectl-belay"); err != nil {
		return err
	}
	cluster, err := e2e.StartWithBelay(ctx, e2e.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	fmt.Printf("Kubernetes %s is up, with config/kustomize/standalone installed.\n", cluster.Version)
	if stay {
		fmt.Printf("It has no nodes, so Pods stay Pending. In another shell:\n\n  export KUBECONFIG=%q PATH=%q\n\n"+
			"Ctrl-C stops and removes it.\n",
			cluster.Kubeconfig, filepath.Dir(cluster.Program("kubectl"))+":"+filepath.Join(e2e.Root(), "bin")+":$PATH")
		<-ctx.Done()
		return nil
	}
	for _, step := range script {
		if err := step.show(ctx, cluster); err != nil {
			return err
		}
	}
	fmt.Println("\nThat is all. \"make run\" starts the same cluster for you to try.")
	return nil
}

// A step is a shell command. The demo fails unless it ends as the script says.
type step struct {
	title, command string
	fails          bool
	prints         string
	// stopsBelay ends every replica before the command.
	stopsBelay bool
}

func (s step) show(ctx context.Context, cluster *e2e.Cluster) error {
	if s.title != "" {
		fmt.Printf("\n# %s\n", s.title)
	}
	if s.stopsBelay {
		for _, replica := range cluster.Replicas() {
			replica.Kill()
		}
	}
	fmt.Println("$", s.command)
	output := cluster.Run(ctx, "", "sh", "-c", s.command)
	fmt.Println(strings.TrimRight(output.String(), "\n"))
	if (output.ExitCode != 0) != s.fails || !strings.Contains(output.String(), s.prints) {
		return fmt.Errorf("that is not the answer that the demo expects (failure: %v, with %q)", s.fails, s.prints)
	}
	return nil
}

package cli

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay-k8s/belay/test/e2e"
)

func TestATerminalGetsColourAndProgress(t *testing.T) {
	s := newFixture(t).withNamespace("")
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	e2e.Must(t, err)
	defer screen.Close()
	e2e.Must(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	e2e.Must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	e2e.Must(t, err)

	// The dry run is held until its progress has been shown.
	shown := make(chan struct{})
	through := s.proxy(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.Method == http.MethodPatch {
			select {
			case <-shown:
			case <-r.Context().Done():
			}
		}
		pass.ServeHTTP(w, r)
	})
	command := exec.CommandContext(t.Context(), binary, "check", "-f", s.file("app.yaml", configMap("map", "")),
		"--kubeconfig", cluster.Kubeconfig, through)
	command.Env, command.Stdout, command.Stderr = []string{"TERM=xterm"}, terminal, terminal
	e2e.Must(t, command.Start())
	e2e.Must(t, terminal.Close())

	printed := bufio.NewReader(screen)
	progress, _ := printed.ReadString('1')
	close(shown)
	rest, _ := io.ReadAll(printed) // It ends with an error when the program does.
	e2e.Must(t, command.Wait())
	if !strings.HasSuffix(progress, "checking: 0 of 1") || !strings.Contains(string(rest), "\x1b[32mcreated\x1b[0m") {
		t.Errorf("it printed %q, then %q", progress, rest)
	}
}

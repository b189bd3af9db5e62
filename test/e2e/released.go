package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// ReleasedCommit is the latest release, which the checkout must stay compatible with.
const ReleasedCommit = "c6433c2d56c4bf4002de21355f0a473adddeeb6d"

// Released returns the source of [ReleasedCommit], and takes it from git history if need be. Its folder is the same
// for every run and checkout, since the build cache goes by path.
var Released = sync.OnceValues(func() (Source, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return Source{}, err
	}
	dir := filepath.Join(cache, "belay", "released-"+ReleasedCommit[:7])
	return Source{Dir: dir}, alone(dir, func() error {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return nil
		}
		return extractCommit(ReleasedCommit, dir)
	})
})

// extractCommit renames the folder into place, so that an interrupted run leaves no part of a source there.
func extractCommit(commit, dir string) error {
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "extracting-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	archive, files := filepath.Join(scratch, "source.tar"), filepath.Join(scratch, "source")
	_, err = output(exec.Command("git", "-C", Root(), "archive", "--prefix=source/", "--output", archive, commit))
	if err != nil {
		return fmt.Errorf("the compatibility tests need the released commit %s in git history "+
			"(in a shallow clone, run \"git fetch --unshallow\"): %w", commit[:7], err)
	}
	if _, err := output(exec.Command("tar", "-xf", archive, "-C", scratch)); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(files, dir)
}

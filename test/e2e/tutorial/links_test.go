package tutorial

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-k8s/belay/test/e2e"
)

var (
	codeSpan = regexp.MustCompile("`[^`]*`")
	// linkTarget finds the target of an inline link or image, or of a link definition.
	linkTarget = regexp.MustCompile(`\]\(([^)\s]+)|^\[[^\]]+\]: +(\S+)`)
	heading    = regexp.MustCompile(`^#{1,6} +(.+)`)
	// notInAnchor is what GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	t.Chdir(e2e.Root())
	paths, err := filepath.Glob("docs/*.md")
	e2e.Must(t, err)
	var count int
	for _, path := range append(paths, "README.md", "CONTRIBUTING.md") {
		for _, l := range readPage(t, path).prose {
			for _, match := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(l.text, ""), -1) {
				count++
				target := match[1] + match[2]
				if err := checkLink(t, path, target); err != nil {
					t.Errorf("%s:%d: the link to %s is broken: %v", path, l.number, target, err)
				}
			}
		}
	}
	if count == 0 {
		t.Error("found no links")
	}
}

func checkLink(t *testing.T, from, target string) error {
	t.Helper()
	link, err := url.Parse(target)
	if err != nil || link.IsAbs() {
		return err
	}
	path := from
	if link.Path != "" {
		path = filepath.Join(filepath.Dir(from), link.Path)
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	if link.Fragment != "" && !anchors(readPage(t, path))[link.Fragment] {
		return fmt.Errorf("%s has no such heading", path)
	}
	return nil
}

// anchors returns the anchors that GitHub gives to a page's headings. It numbers a repeated heading from 1.
func anchors(p page) map[string]bool {
	found := map[string]bool{}
	repeats := map[string]int{}
	for _, l := range p.prose {
		match := heading.FindStringSubmatch(l.text)
		if match == nil {
			continue
		}
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if found[anchor] {
			repeats[anchor]++
			anchor = fmt.Sprintf("%s-%d", anchor, repeats[anchor])
		}
		found[anchor] = true
	}
	return found
}

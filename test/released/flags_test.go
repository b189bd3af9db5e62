package released

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestTheServerKeepsItsFlags(t *testing.T) {
	released, current := runBoth(t, "webhook", "-help")
	flags := flagsIn(released.String())
	RequireShown(t, flags, "--kubeconfig: takes a value", "--version: takes no value", "--shutdown-delay: default 10s")
	RequireKept(t, flags, flagsIn(current.String()))
}

func TestThePluginKeepsItsVerbsAndTheirFlags(t *testing.T) {
	all := Features{}
	// The verbs that the release lists are added as they are found.
	verbs := [][]string{nil}
	for i := 0; i < len(verbs) && i < 100; i++ {
		verb := verbs[i]
		released, current := runBoth(t, "kubectl-belay", slices.Concat(verb, []string{"--help"})...)
		features, kept := flagsIn(released.Succeeds(t).Stdout), flagsIn(current.Stdout)
		for _, name := range verbsIn(released.Stdout) {
			verbs = append(verbs, slices.Concat(verb, []string{name}))
			features.Insert("verb " + name)
		}
		for _, name := range verbsIn(current.Stdout) {
			kept.Insert("verb " + name)
		}
		if features.Has("--output: shorthand -o") {
			complete := slices.Concat([]string{"__complete"}, verb, []string{"-o", ""})
			released, current := runBoth(t, "kubectl-belay", complete...)
			features, kept = features.Union(formatsIn(released.Stdout)), kept.Union(formatsIn(current.Stdout))
		}
		name := strings.Join(slices.Concat([]string{"belay"}, verb), " ")
		t.Run(name, func(t *testing.T) { RequireKept(t, features, kept) })
		for _, feature := range sets.List(features) {
			all.Insert(name + " " + feature)
		}
	}
	RequireShown(t, all, "belay verb doctor", "belay completion verb bash", "belay check --filename: shorthand -f",
		"belay check --output: format sarif", "belay apply --timeout: default 5m0s",
		"belay scan --namespace: shorthand -n", "belay lock --prevent-delete: takes no value")
}

var (
	// flagLine matches "  -name type" of the package flag, and "  -n, --name type" of cobra.
	flagLine    = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?--?([\w-]+)( \S+)?`)
	flagDefault = regexp.MustCompile(`(?m)\(default (.*)\)$`)
	verbLine    = regexp.MustCompile(`(?m)^  ([a-z][\w-]*)  `)
)

func flagsIn(help string) Features {
	// Cobra's examples come before this, and may have a flag at the start of a line.
	if _, rest, found := strings.Cut(help, "\nFlags:\n"); found {
		help = rest
	}
	features := Features{}
	starts := flagLine.FindAllStringIndex(help, -1)
	for i, start := range starts {
		text := help[start[0]:]
		if i+1 < len(starts) {
			text = help[start[0]:starts[i+1][0]]
		}
		match := flagLine.FindStringSubmatch(text)
		shorthand, prefix, valueType := match[1], "--"+match[2]+": ", match[3]
		if shorthand != "" {
			features.Insert(prefix + "shorthand " + shorthand)
		}
		if valueType == "" {
			features.Insert(prefix + "takes no value")
		} else {
			features.Insert(prefix + "takes a value")
		}
		if match := flagDefault.FindStringSubmatch(text); match != nil {
			features.Insert(prefix + "default " + strings.Trim(match[1], `"`))
		} else {
			features.Insert(prefix + "no default")
		}
	}
	return features
}

func verbsIn(help string) []string {
	_, list, _ := strings.Cut(help, "\nUsage:\n")
	list, _, _ = strings.Cut(list, "\nFlags:\n")
	_, list, _ = strings.Cut(list, "Commands:\n")
	var verbs []string
	for _, match := range verbLine.FindAllStringSubmatch(list, -1) {
		verbs = append(verbs, match[1])
	}
	return verbs
}

// formatsIn reads the shell completions of -o. Their last line is a directive for the shell.
func formatsIn(completions string) Features {
	features := Features{}
	for line := range strings.Lines(completions) {
		if !strings.HasPrefix(line, ":") {
			format, _, _ := strings.Cut(strings.TrimSpace(line), "\t")
			features.Insert("--output: format " + format)
		}
	}
	return features
}

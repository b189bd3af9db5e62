package cli

import (
	"strings"
)

// A mode is where check gets its facts.
type mode string

const (
	byDryRun mode = "server"
	readOnly mode = "read-only"
	offline  mode = "offline"
)

var modes = []mode{byDryRun, readOnly, offline}

// checkIn runs check in a mode, with -n $ID. Offline, it is given an export of the fixture's part of the cluster.
func (s fixture) checkIn(m mode, manifests string, args ...string) report {
	s.Helper()
	args = append(args, "-n", "$ID")
	switch m {
	case readOnly:
		args = append(args, "--read-only")
	case offline:
		args = append(args, "--offline", "--against", s.export(), "--as-user=admin", "--as-user-group=system:masters")
	}
	return s.belay("check", manifests, args...)
}

func (s fixture) export() string {
	s.Helper()
	get := func(args ...string) string {
		return s.kubectl(append([]string{"get", "-o", "yaml", "--show-managed-fields", "--ignore-not-found"},
			args...)...).Succeeds(s).Stdout
	}
	named := get(
		"namespace/$ID",
		"namespace/default",
		"crd/widgets.$ID.example",
		"bpol/$ID",
		"bpol/$ID-second",
		"bpex/$ID",
		"bpol/"+sharedPolicy,
	)
	kinds := "configmaps,secrets,serviceaccounts,services,pods,pvc,deployments,statefulsets,jobs,roles"
	if strings.Contains(named, "kind: CustomResourceDefinition") {
		kinds += ",widgets.$ID.example"
	}
	return s.file("cluster.yaml", join(named, get(kinds)))
}

// expectInEveryMode is expect for each mode. The lines leave out who checked the object, which differs between them.
func (s fixture) expectInEveryMode(manifests string, args []string, exitCode int, lines ...string) {
	s.Helper()
	for _, m := range modes {
		s.checkIn(m, manifests, args...).expectOutcomes(exitCode, lines...)
	}
}

// expectOutcomes is expect for lines of the form "NAME OUTCOME".
func (r report) expectOutcomes(exitCode int, lines ...string) {
	r.Helper()
	full := make([]string, len(lines))
	for i, line := range lines {
		head, texts, hasTexts := strings.Cut(line, " | ")
		if full[i] = head; i < len(r.Results) {
			full[i] += " " + string(r.Results[i].CheckedBy)
		}
		if hasTexts {
			full[i] += " | " + texts
		}
	}
	r.expect(exitCode, full...)
}

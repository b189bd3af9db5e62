package audit

import (
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay-k8s/belay/internal/install"
)

// The reasons of the condition Scanned.
const (
	completed           = "Completed"
	compileFailed       = "CompileFailed"
	needsRequest        = "NeedsRequest"
	nothingToJudge      = "NothingToJudge"
	kindNotFound        = "KindNotFound"
	permissionMissing   = "PermissionMissing"
	loadFailed          = "LoadFailed"
	noStatusSubresource = "NoStatusSubresource"
	patchRefused        = "PatchRefused"
	reportNotWritten    = "ReportNotWritten"
	switchOn            = "EmergencySwitchOn"
	switchUnknown       = "EmergencySwitchUnknown"
)

// A scanFailure is why the condition Scanned is false. The zero value is none.
type scanFailure struct{ reason, message string }

var (
	switchIsOn = scanFailure{
		switchOn,
		"the emergency switch is on: objects are judged, but patches wait until it is off",
	}
	switchIsUnknown = scanFailure{
		switchUnknown, "the API server does not say whether the emergency switch is on, so patches wait: " +
			"Belay's log has the cause",
	}
)

func notServed(resource string) scanFailure {
	return scanFailure{
		kindNotFound, "the cluster serves no " + resource +
			" that the policy's rules select: install its CRD, or correct the rules",
	}
}

func unreadable(from *source, err error) scanFailure {
	switch {
	case apierrors.IsNotFound(err):
		return notServed(from.name())
	case apierrors.IsForbidden(err):
		return scanFailure{
			permissionMissing, fmt.Sprintf("Belay may not read %s: grant list and watch on it with %s", from.name(),
				install.AggregatedRole),
		}
	}
	return scanFailure{loadFailed, fmt.Sprintf("Belay cannot read %s: %v", from.name(), err)}
}

func withoutStatus(from *source) scanFailure {
	return scanFailure{
		noStatusSubresource, from.name() + " has no status subresource: add one to its CRD, or patch the object itself",
	}
}

func unpatchable(from *source, subresource string) scanFailure {
	resource := path.Join(from.name(), subresource)
	return scanFailure{
		permissionMissing, fmt.Sprintf("Belay may not patch %s: grant patch on it with %s", resource,
			install.AggregatedRole),
	}
}

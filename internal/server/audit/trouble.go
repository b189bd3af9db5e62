package audit

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
)

// A trouble is why the condition Scanned is false. The zero value is none.
type trouble struct{ reason, message string }

const howToGrant = `with a ClusterRole labelled belay.dev/aggregate-to-belay: "true"`

func notServed(resource string) trouble {
	return trouble{kindNotFound, "the cluster serves no " + resource + " that the policy's rules select: install its CRD, or correct the rules"}
}

func unreadable(from *source, err error) trouble {
	switch {
	case apierrors.IsNotFound(err):
		return notServed(from.name())
	case apierrors.IsForbidden(err):
		return trouble{permissionMissing, fmt.Sprintf("Belay may not read %s: grant list and watch on it %s", from.name(), howToGrant)}
	}
	return trouble{loadFailed, fmt.Sprintf("Belay cannot read %s: %v", from.name(), err)}
}

func withoutStatus(from *source) trouble {
	return trouble{noStatusSubresource, from.name() + " has no status subresource: add one to its CRD, or patch the object itself"}
}

func unpatchable(from *source, subresource string) trouble {
	resource := from.name()
	if subresource != "" {
		resource += "/" + subresource
	}
	return trouble{permissionMissing, fmt.Sprintf("Belay may not patch %s: grant patch on it %s", resource, howToGrant)}
}

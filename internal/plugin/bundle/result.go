package bundle

import "cmp"

// Outcome is what became of an object, or would.
type Outcome string

const (
	// Created, Configured and Unchanged are the ways in which an object is accepted.
	Created    Outcome = "created"
	Configured Outcome = "configured"
	Unchanged  Outcome = "unchanged"
	// Deleted is an object that a Helm upgrade deletes, since the chart no longer has it.
	Deleted Outcome = "deleted"
	// Skipped is an object that was left as it is.
	Skipped Outcome = "skipped"
	// Denied is a refusal by admission, or a conflict with another field manager.
	Denied Outcome = "denied"
	// Invalid is an object that its schema does not allow, or that depends on something absent.
	Invalid Outcome = "invalid"
	// UnknownKind is a kind or version that neither the cluster nor the bundle defines.
	UnknownKind Outcome = "unknown-kind"
	// Forbidden is a request beyond the user's own permissions.
	Forbidden Outcome = "forbidden"
	// Errored means that the cluster or one of its webhooks gave no answer. A retry may help.
	Errored Outcome = "error"
)

// OK reports whether the object was accepted or skipped.
func (o Outcome) OK() bool {
	return o == Created || o == Configured || o == Unchanged || o == Deleted || o == Skipped
}

// CheckedBy says who gave the verdict on an object.
type CheckedBy string

const (
	// ByServer is the API server, on the object as it is written.
	ByServer CheckedBy = "server"
	// ByStandIn is the API server, with a dependency from the bundle swapped for one that exists.
	ByStandIn CheckedBy = "stand-in"
	// ByLocal is a schema or policy, in process.
	ByLocal CheckedBy = "local"
	// ByNone means that nothing checked the object. Its outcome is never OK.
	ByNone CheckedBy = "none"
)

// Result is the verdict on one object.
type Result struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	// Name is the generateName prefix of an object that has not been given its name.
	Name      string    `json:"name"`
	Source    Source    `json:"source"`
	Outcome   Outcome   `json:"outcome"`
	Message   string    `json:"message"`
	Warnings  []string  `json:"warnings"`
	CheckedBy CheckedBy `json:"checkedBy"`

	// Err is the cause of a skip or a failure, for errors.Is and errors.As.
	Err error `json:"-"`
}

// Result returns a verdict that names the object and that nothing has checked yet.
func (o Object) Result() Result {
	return Result{
		APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(),
		Name:   cmp.Or(o.GetName(), o.GetGenerateName()),
		Source: o.Source, Outcome: Errored, Warnings: []string{}, CheckedBy: ByNone,
	}
}

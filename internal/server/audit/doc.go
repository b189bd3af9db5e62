// Package audit judges the objects that already exist, and says what it found in each Policy's status,
// in OpenReports and, by a policy's patches, on the objects themselves. It runs on the leader alone.
//
// No object is cached. A scanner streams one resource from the API server, judges each object and lets it
// go. What stays is a ledger with each matched object's name and a pointer for each policy, and all that
// is written is made from that.
package audit

// Pods, the workloads that make them and what exposes them are scanned out of the box. Every other
// resource, and every patch, takes a grant from the user.
// +kubebuilder:rbac:groups="",resources=pods;replicationcontrollers;services,verbs=list;watch
// +kubebuilder:rbac:groups=apps,resources=daemonsets;deployments;replicasets;statefulsets,verbs=list;watch
// +kubebuilder:rbac:groups=batch,resources=cronjobs;jobs,verbs=list;watch
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses,verbs=list;watch

const fieldManager = "belay-background"

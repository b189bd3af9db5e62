package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Lookup is a cached list of other objects. Belay needs permission to list and
// watch their kind.
type Lookup struct {
	// name is how expressions read the list: lookups.NAME.
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// apiVersion of the objects, such as networking.k8s.io/v1.
	// +kubebuilder:validation:MinLength=1
	APIVersion string `json:"apiVersion"`

	// kind of the objects, such as Ingress.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`

	// namespace keeps the list to one namespace. By default it spans all.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// labelSelector keeps the list to objects with these labels.
	// +optional
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`

	// metadataOnly keeps only each object's metadata, which saves memory.
	// +optional
	MetadataOnly bool `json:"metadataOnly,omitempty"`

	// fields keeps only these paths of each object, such as spec.rules[*].host,
	// with its name and namespace. By default all of it is kept.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +optional
	Fields *[]string `json:"fields,omitempty"` // A pointer, so that a Lookup can be compared with ==.

	// index is a CEL expression that reads each listed object as "object", and
	// gives a key or a list of keys. indexes.NAME is then a map from each key to
	// the list of objects that gave it.
	// +optional
	Index string `json:"index,omitempty"`
}

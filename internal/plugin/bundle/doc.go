// Package bundle loads a set of manifests from files, folders and kustomizations, and has the Result that check,
// capture and apply give for each object. pkg/bundle exports these types, so their exported parts may only grow.
package bundle

// Package check tells what a cluster will say to a bundle, by dry runs on its API server. The checker for those who
// cannot dry-run is in the folder local.
package check

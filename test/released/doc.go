// Package released compares the checkout with the latest release: the Go API, the CRDs, and what the programs print.
//
// Its own tests need no cluster. Those that do are in test/e2e/upgrade. See docs/compatibility.md.
package released

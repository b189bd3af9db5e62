// Package policy is the engine that the server, background runs and the CLI share. It compiles Policies and
// PolicyExceptions into a Set, which validates and mutates Requests.
//
// It reads the cluster only through the interfaces of Cluster, and writes nothing. Objects are JSON as
// package jsonvalue has it. None that it is given is ever changed, and those it returns share memory with them.
//
// The folders below it are its parts: expr runs CEL, match compares rules with resources, workload and defaults give
// the Pod that a workload would create, lookup holds looked-up objects, and entries derives webhook entries.
package policy

// Package install says who Belay is in a cluster: the names of its objects, what it exempts, its emergency switch,
// and the match conditions of the locks' webhook entries. It does no I/O.
//
// An exemption must hold while Belay is down, so each is written twice, side by side: as a Go function for the
// engine, and as a CEL match condition for the API server.
package install

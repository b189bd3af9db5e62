// Package lock decides what a lock makes of a change. It does no I/O.
//
// A [Lock] says which fields it covers and whom it binds, whether it came from annotations or from a
// policy. A [Judge] applies an object's own annotations to a whole request.
//
// Objects are decoded JSON, with numbers as int64 or float64, and are never modified.
package lock

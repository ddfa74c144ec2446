// Package quickio asks the system whether a descriptor is ready, where Go's own calls would block a thread.
package quickio

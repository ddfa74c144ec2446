// Package quickio does the small reads and writes of a call without waking another thread.
//
// Go announces each system call to its scheduler, in case it blocks. In a process that was idle, as a
// bridge is before every call, that wakes the monitor thread, which costs more than relaying the call.
// On Linux this package makes calls that cannot block without the announcement. Bulk data takes the
// ordinary way, so that the monitor is awake to keep it from starving small calls.
// On other systems everything takes the ordinary way.
package quickio

//go:build !unix

package quickio

import "net"

// Readable cannot tell on this system.
func Readable(net.Conn) bool { return false }

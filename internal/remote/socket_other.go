//go:build !unix

package remote

import "net"

func hasNews(net.Conn) bool { return false }

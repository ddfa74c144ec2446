//go:build !linux

package remote

import "syscall"

func limitUnacknowledged(_, _ string, _ syscall.RawConn) error { return nil }

//go:build !linux && !darwin && !windows

package transport

import (
	"errors"
	"time"
)

// There is no release for these systems.
func limitRetransmission(uintptr, time.Duration) error { return errors.ErrUnsupported }

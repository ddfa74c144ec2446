//go:build !linux

package process

import (
	"io"
	"os"
)

// Pollable returns file as it is: only on Linux can it be polled without changing its flags.
func Pollable(file *os.File) (io.Reader, bool) { return file, false }

//go:build !linux

package quickio

import (
	"io"
	"os"
)

// Input returns the file: only on Linux can it be polled without a change to its flags.
func Input(file *os.File) (reader io.Reader, polled bool) { return file, false }

//go:build !linux

package quickio

import (
	"io"
	"net"
	"os"
)

// Input returns the file: only on Linux can it be polled without a change to its flags.
func Input(file *os.File) (reader io.Reader, polled bool) { return file, false }

// Output returns the file.
func Output(file *os.File) io.Writer { return file }

// Conn returns the connection.
func Conn(socket net.Conn) net.Conn { return socket }

package transport

import "io"

// Tap puts a reader between the body and Read, for a diagnosis that times bytes or breaks a stream.
func (x *Exchange) Tap(tap func(body io.Reader) io.Reader) {
	if x.body != nil {
		x.body = struct {
			io.Reader
			io.Closer
		}{tap(x.body), x.body}
	}
}

// Awaited returns the id of the answer that the exchange was waiting for.
func (x *Exchange) Awaited() int64 { return x.awaited }

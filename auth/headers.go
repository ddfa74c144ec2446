package auth

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Headers is a Source of headers that never change.
type Headers http.Header

// Authorize sets the headers, over any of the same name.
func (h Headers) Authorize(request *http.Request) error {
	maps.Copy(request.Header, h)
	if host := http.Header(h).Get("Host"); host != "" {
		request.Host = host // net/http ignores the header of that name
	}
	return nil
}

// Refresh has nothing to offer.
func (Headers) Refresh(context.Context, Rejection) (Remedy, error) { return "", ErrNoRemedy }

// within reports whether a request that carried sent carried all of h.
func (h Headers) within(sent http.Header) bool {
	for name, values := range h {
		// The server's own cookies are appended to ours.
		if !slices.Equal(sent[name], values) && !strings.HasPrefix(sent.Get(name), http.Header(h).Get(name)+"; ") {
			return false
		}
	}
	return true
}

package auth

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcp-tether/mcp-tether/internal/text"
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

const reread Remedy = "header-file"

// A File is a Source of headers that are read from files at the start and again after a rejection,
// in case another program keeps them fresh.
type File struct {
	paths     []string
	lookupEnv func(string) (string, bool)
	current   atomic.Pointer[Headers]
}

// OpenFile reads files in the format of ParseHeaders. A later file overrides an earlier one.
func OpenFile(lookupEnv func(string) (string, bool), paths ...string) (*File, error) {
	file := &File{paths: paths, lookupEnv: lookupEnv}
	return file, file.read()
}

func (f *File) read() error {
	all := Headers{}
	for _, path := range f.paths {
		content, err := text.ReadFile(path)
		if err != nil {
			return fmt.Errorf("--header-file: %w", err)
		}
		header, err := ParseHeaders(content, f.lookupEnv)
		if err != nil {
			return fmt.Errorf("--header-file %s: %w", path, err)
		}
		maps.Copy(all, header)
	}
	f.current.Store(&all)
	return nil
}

// Headers returns what the files held when they were last read.
func (f *File) Headers() Headers { return *f.current.Load() }

// Authorize sets the headers that were last read.
func (f *File) Authorize(request *http.Request) error { return f.Headers().Authorize(request) }

// Refresh reads the files again, which helps only if they have changed.
func (f *File) Refresh(_ context.Context, rejection Rejection) (Remedy, error) {
	if slices.Contains(rejection.Tried, reread) {
		return "", ErrNoRemedy
	}
	// A pipe can be read only once, and a file may be half written: what was read before stands.
	regular := !slices.ContainsFunc(f.paths, isIrregular)
	if !regular || f.read() != nil || f.Headers().within(rejection.Sent) {
		return "", ErrNoRemedy
	}
	return reread, nil
}

func isIrregular(path string) bool {
	info, err := os.Stat(path)
	return err != nil || !info.Mode().IsRegular()
}

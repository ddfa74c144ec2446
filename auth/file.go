package auth

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

const reread Remedy = "header-file"

// A File is a Source of headers that are read from files at the start and again after a rejection,
// in case another program keeps them fresh.
type File struct {
	paths     []string
	lookupEnv func(string) (string, bool)
	current   atomic.Pointer[Headers]

	mu   sync.Mutex             // guards held, and is held through a reading
	held map[string]http.Header // by path
}

// OpenFile reads files in the format of ParseHeaders. A later file overrides an earlier one.
func OpenFile(lookupEnv func(string) (string, bool), paths ...string) (*File, error) {
	f := &File{paths: paths, lookupEnv: lookupEnv, held: map[string]http.Header{}}
	for _, path := range paths {
		header, err := f.read(path)
		if err != nil {
			return nil, err
		}
		f.held[path] = header
	}
	f.merge()
	return f, nil
}

func (f *File) read(path string) (http.Header, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--header-file: %w", err)
	}
	header, err := ParseHeaders(content, f.lookupEnv)
	if err != nil {
		return nil, fmt.Errorf("--header-file %s: %w", path, err)
	}
	return header, nil
}

func (f *File) merge() {
	all := Headers{}
	for _, path := range f.paths {
		maps.Copy(all, f.held[path])
	}
	f.current.Store(&all)
}

// readAgain keeps the headers of a file that gives none now, since it may be half written.
func (f *File) readAgain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, path := range f.paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue // a pipe can be read only once
		}
		if header, _ := f.read(path); len(header) > 0 {
			f.held[path] = header
		}
	}
	f.merge()
}

// Headers returns the last headers that each file gave.
func (f *File) Headers() Headers { return *f.current.Load() }

// Authorize sets those headers.
func (f *File) Authorize(request *http.Request) error { return f.Headers().Authorize(request) }

// Refresh reads the files again, which helps only if they have changed.
func (f *File) Refresh(_ context.Context, rejection Rejection) (Remedy, error) {
	if slices.Contains(rejection.Tried, reread) {
		return "", ErrNoRemedy
	}
	if f.readAgain(); f.Headers().within(rejection.Sent) {
		return "", ErrNoRemedy
	}
	return reread, nil
}

package auth

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
)

// A Chain combines sources. A later source's header replaces an earlier one's.
type Chain []Source

// Authorize applies every source in order.
func (c Chain) Authorize(request *http.Request) error {
	for _, source := range c {
		if err := source.Authorize(request); err != nil {
			return err
		}
	}
	return nil
}

// Refresh asks each source in order until one has a remedy or fails. If none has, the advice of
// the last one that gave any stands.
func (c Chain) Refresh(ctx context.Context, rejection Rejection) (Remedy, error) {
	advice := ErrNoRemedy
	for _, source := range c {
		remedy, err := source.Refresh(ctx, rejection)
		if !errors.Is(err, ErrNoRemedy) {
			return remedy, err
		}
		if _, advised := errors.AsType[Advice](err); advised {
			advice = err
		}
	}
	return "", advice
}

// Observe passes the header to every source that is an Observer.
func (c Chain) Observe(received http.Header) {
	for _, source := range c {
		if observer, ok := source.(Observer); ok {
			observer.Observe(received)
		}
	}
}

// SigningIn reports whether any source waits for a person.
func (c Chain) SigningIn() bool {
	return slices.ContainsFunc(c, func(source Source) bool {
		interactive, ok := source.(Interactive)
		return ok && interactive.SigningIn()
	})
}

// Close stops the background work of every source that has some.
func (c Chain) Close() error {
	var err error
	for _, source := range c {
		if closer, ok := source.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

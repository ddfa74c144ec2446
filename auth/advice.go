package auth

import (
	"context"
	"net/http"
)

// Advice is an ErrNoRemedy that tells a person what to change. Its words follow a sentence such as
// "https://example.com answered HTTP 401".
//
// It is also a Source without credentials. At the head of a Chain, it stands when no other source
// has a remedy or better advice.
type Advice string //nolint:errname // it is a Source too

func (a Advice) Error() string { return string(a) }

// Unwrap returns ErrNoRemedy.
func (Advice) Unwrap() error { return ErrNoRemedy }

// Authorize does nothing.
func (Advice) Authorize(*http.Request) error { return nil }

// Refresh returns the advice.
func (a Advice) Refresh(context.Context, Rejection) (Remedy, error) { return "", a }

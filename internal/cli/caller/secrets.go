package caller

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/mcp-tether/mcp-tether/auth"
	"github.com/mcp-tether/mcp-tether/internal/redact"
)

// secrets is an auth.Source that only notes what the others have put into requests.
// The bridge relays a server's errors and log as they are, and those may quote a key.
type secrets struct {
	mu     sync.Mutex
	values []string
}

func (s *secrets) Authorize(request *http.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range redact.InHeader(request.Header) {
		if !slices.Contains(s.values, value) {
			s.values = append(s.values, value)
		}
	}
	return nil
}

func (*secrets) Refresh(context.Context, auth.Rejection) (auth.Remedy, error) {
	return "", auth.ErrNoRemedy
}

func (s *secrets) redact(words string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return redact.Text(words, s.values...)
}

// redactJSON makes a string of a value that is no longer JSON, as when the secret was a number.
func (s *secrets) redactJSON(value []byte) json.RawMessage {
	redacted := []byte(s.redact(string(value)))
	if len(redacted) > 0 && !json.Valid(redacted) {
		redacted, _ = json.Marshal(string(redacted))
	}
	return redacted
}

// Package secret keeps the secrets of hosts' entries in private files or the OS keychain.
// An entry holds a reference in a secret's place, which the bridge replaces as it starts.
package secret

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"github.com/mcp-tether/mcp-tether/internal/keychain"
	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	// A reference has no character that a host, a shell or a URL treats specially. Its id is random,
	// so that a project's file cannot name a secret.
	prefix   = "tether-secret:"
	idLength = 16

	version = 1
	suffix  = ".json"
)

var pattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(fmt.Sprintf("%s[a-z2-7]{%d}", prefix, idLength)) })

// References returns the references in s.
func References(s string) []string {
	if !strings.Contains(s, prefix) {
		return nil
	}
	return pattern().FindAllString(s, -1)
}

// A record is the file of one secret.
type record struct {
	Value    string `json:"value,omitempty"`
	Keychain bool   `json:"keychain,omitempty"` // the value is there, under the reference
}

// A Store holds the secrets of one state folder. It is for one goroutine.
type Store struct {
	dir     state.Dir
	unsaved map[string]record
}

// Open does no I/O.
func Open(root state.Dir) *Store {
	return &Store{dir: state.Dir(root.Path("secrets")), unsaved: map[string]record{}}
}

func fileOf(reference string) string { return strings.TrimPrefix(reference, prefix) + suffix }

// Add returns the reference to a value: the one that it has, so that installing twice changes
// nothing, or else a new one. Nothing is written until Save.
func (s *Store) Add(value string, inKeychain bool) string {
	wanted := record{value, inKeychain}
	for reference, known := range s.unsaved {
		if known == wanted {
			return reference
		}
	}
	files, _ := s.dir.List() // at worst the value is stored twice
	for _, file := range files {
		for _, reference := range References(prefix + file.Name()) {
			if stored, err := s.read(reference); err == nil && stored.Keychain == inKeychain {
				if known, err := stored.value(reference); err == nil && known == value {
					return reference
				}
			}
		}
	}
	reference := prefix + strings.ToLower(rand.Text()[:idLength])
	s.unsaved[reference] = wanted
	return reference
}

// Save writes those of the references that are new.
func (s *Store) Save(references []string) error {
	for _, reference := range references {
		r, isNew := s.unsaved[reference]
		if !isNew {
			continue
		}
		if r.Keychain {
			if err := keychain.Set(reference, r.Value); err != nil {
				return fmt.Errorf("the OS keychain did not take the secret: %w", err)
			}
			r.Value = ""
		}
		if err := s.dir.Save(fileOf(reference), version, r); err != nil {
			return fmt.Errorf("the secret cannot be stored: %w", err)
		}
		delete(s.unsaved, reference)
	}
	return nil
}

// Reveal replaces the references in text with their values.
func (s *Store) Reveal(text string) (revealed string, err error) {
	if References(text) == nil {
		return text, nil
	}
	revealed = pattern().ReplaceAllStringFunc(text, func(reference string) string {
		value, failure := s.valueOf(reference)
		err = cmp.Or(err, failure)
		return value
	})
	return revealed, err
}

func (s *Store) valueOf(reference string) (string, error) {
	if r, isNew := s.unsaved[reference]; isNew {
		return r.Value, nil
	}
	r, err := s.read(reference)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s is not in %s: secrets stay on the computer where they were installed, so run mcp-tether install again with the value", reference, s.dir)
	case err != nil:
		return "", fmt.Errorf("%s cannot be read: %w", reference, err)
	}
	return r.value(reference)
}

func (s *Store) read(reference string) (r record, err error) {
	err = s.dir.Load(fileOf(reference), version, &r)
	return r, err
}

func (r record) value(reference string) (string, error) {
	if !r.Keychain {
		return r.Value, nil
	}
	value, err := keychain.Get(reference)
	if err != nil {
		return "", fmt.Errorf("%s is in the OS keychain, and this process cannot get it (%w): unlock the keychain", reference, err)
	}
	return value, nil
}

// Remove deletes a secret, and reports whether there was one.
func (s *Store) Remove(reference string) (found bool, err error) {
	r, err := s.read(reference)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if r.Keychain {
		err = keychain.Delete(reference)
	}
	if err == nil {
		err = s.dir.Remove(fileOf(reference))
	}
	if err != nil {
		return true, fmt.Errorf("%s cannot be deleted: %w", reference, err)
	}
	return true, nil
}

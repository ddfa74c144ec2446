package install

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/mcp-tether/mcp-tether/internal/secret"
)

// A Server is what an entry tells a host to run.
type Server struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
}

// lazily compiles a pattern at its first use, which keeps it out of the bridge's start.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var entryName = lazily(`^[A-Za-z0-9_-]+$`)

// Check reports what would keep a host from accepting the entry.
func (s Server) Check() error {
	if !entryName().MatchString(s.Name) {
		return fmt.Errorf("the name %q will not do for every host: use letters, digits and hyphens", s.Name)
	}
	return s.checkText()
}

func (s Server) checkText() error {
	for _, value := range slices.AppendSeq(s.words(), maps.Values(s.Env)) {
		if !utf8.ValidString(value) {
			return errors.New("an argument or a variable is not UTF-8, which a config file cannot hold")
		}
	}
	return nil
}

func (s Server) words() []string { return append([]string{s.Command}, s.Args...) }

// RunsLike reports whether two servers have the same command, arguments and variables.
func (s Server) RunsLike(other Server) bool {
	return slices.Equal(s.words(), other.words()) && maps.Equal(s.Env, other.Env)
}

// References returns the stored secrets that the server refers to.
func (s Server) References() []string {
	return secret.References(strings.Join(slices.AppendSeq(s.words(), maps.Values(s.Env)), " "))
}

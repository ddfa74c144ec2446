package auth

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/mcp-tether/mcp-tether/internal/placeholder"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// No error in this file quotes its input: a malformed header is often a bare secret.

// Expand replaces each ${NAME} in s with that environment variable, which must be set.
// A nil lookupEnv leaves s as it is.
func Expand(s string, lookupEnv func(string) (string, bool)) (string, error) {
	if lookupEnv == nil {
		return s, nil
	}
	return placeholder.Expand(s, lookupEnv)
}

// SetHeader parses one "Name: value" line into header, and expands the value.
func SetHeader(header http.Header, line string, lookupEnv func(string) (string, bool)) error {
	name, value, found := strings.Cut(line, ":")
	if !found {
		return errors.New(`not in the form "Name: value"`)
	}
	return setField(header, name, value, lookupEnv)
}

// ParseHeaders reads "Name: value" lines, where # starts a comment line, or one JSON object of
// strings. It expands the values. Of two headers with one name, the later stands.
func ParseHeaders(content string, lookupEnv func(string) (string, bool)) (http.Header, error) {
	if strings.IndexAny(strings.TrimSpace(content), "{/") == 0 { // JSON may open with a comment
		return parseHeaderObject(content, lookupEnv)
	}
	header := http.Header{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if err := SetHeader(header, line, lookupEnv); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return header, nil
}

func parseHeaderObject(content string, lookupEnv func(string) (string, bool)) (http.Header, error) {
	var fields map[string]*string
	if text.DecodeJSON(content, &fields) != nil {
		return nil, errors.New(`not a JSON object of strings, such as {"Authorization": "Bearer abc"}`)
	}
	header := http.Header{}
	for name, value := range fields {
		if value == nil {
			return nil, errors.New("a header's value is null")
		}
		if err := setField(header, name, *value, lookupEnv); err != nil {
			return nil, err
		}
	}
	return header, nil
}

func setField(header http.Header, name, value string, lookupEnv func(string) (string, bool)) error {
	name = strings.TrimSpace(name)
	if !text.IsToken(name) {
		return errors.New("the header's name is empty or holds a space, a quote or another forbidden character")
	}
	value, err := Expand(value, lookupEnv)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	value = strings.TrimSpace(value)
	if strings.ContainsFunc(value, invisibleOrUndecoded) {
		return fmt.Errorf("the value of %s holds a line break, an invisible character or bytes that are not UTF-8", name)
	}
	header.Set(name, value)
	return nil
}

func invisibleOrUndecoded(r rune) bool {
	return r == unicode.ReplacementChar || r != '\t' && !unicode.IsPrint(r)
}

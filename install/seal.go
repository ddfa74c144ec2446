package install

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/placeholder"
)

// Seal takes the secrets out of a server. It gives each to keep, which returns what stands in its place.
func (s System) Seal(server Server, keep func(value string) (reference string)) Server {
	env := maps.Clone(server.Env)
	for name, value := range env {
		env[name] = seal(value, s.secretsInVariable(server, name), keep)
	}
	server.Env, server.Args = env, s.Flags.mapValues(server.Args, func(a Argument, flag Flag) string {
		public := publicPart(a.Value, flag)
		return public + seal(a.Value[len(public):], s.secretsInArgument(a, flag), keep)
	})
	return server
}

var (
	headerName = lazily(`^[\w-]+:\s*`)
	pairName   = lazily(`^[\w.-]+=`)
	origin     = lazily(`^\w+://[^/?@${]+[/?]`)
)

// publicPart is the start of a value that tells a reader of the entry what the rest is for.
func publicPart(value string, flag Flag) string {
	switch flag.Holds {
	case HoldsHeader:
		return headerName().FindString(value)
	case HoldsPair:
		return pairName().FindString(value)
	case "":
		return origin().FindString(value)
	default:
		return ""
	}
}

// seal takes all the text around a secret with it, since what was found may be only a part.
// Placeholders stay, for the host to fill in.
func seal(value string, found []credential, keep func(string) string) string {
	sealed := func(literal string) string {
		if slices.ContainsFunc(found, func(c credential) bool { return strings.Contains(literal, c.value) }) {
			return keep(literal)
		}
		return literal
	}
	literals, placeholders := placeholder.Split(value)
	for i := range literals {
		literals[i] = sealed(literals[i])
	}
	for i, p := range placeholders {
		literals[i] += strings.TrimSuffix(p.Text, p.Default+"}") + sealed(p.Default) + "}"
	}
	return strings.Join(literals, "")
}

// Unused returns the references, or other texts, that no host's file holds. With a file that cannot be read, none is.
func (s System) Unused(references []string) []string {
	references = slices.Clone(references)
	for _, file := range s.Files(Hosts()) {
		if len(references) == 0 {
			break
		}
		content, _, err := readConfig(file.Path)
		references = slices.DeleteFunc(references, func(reference string) bool { return err != nil || bytes.Contains(content, []byte(reference)) })
	}
	return references
}

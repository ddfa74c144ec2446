package install

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/placeholder"
	"github.com/mcp-tether/mcp-tether/internal/secret"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

// A credential is a literal part of an entry that is, or may well be, secret.
type credential struct {
	where string // names it without showing it
	value string
}

const (
	credentialWord = `(?:token|password|passwd|passphrase|(?:api|access|secret)[_-]?key|client[_-]secret)`
	// credentialName leaves out flags such as --secret and --key, which name one that is kept elsewhere.
	credentialName = `(?:` + credentialWord + `|(?:^|[^\w-])(?:(?:\w[\w-]*)?(?:secret|cookie|pwd)|\w[\w-]*key))`
)

var (
	secretName = lazily(`(?i)auth|token|key|secret|passw|cookie|credential|session|signature|jwt|^code$|(?:^|[_.-])(?:sig|pat|pw|pwd|pass|passphrase)$`)
	// identifierName matches the parameters of a sign-in whose values are public, however random they look.
	identifierName = lazily(`(?i:^(?:aud|audience|resource|scope|tenant|tid|tenantid|realm|org|organization|connection|p|policy|acr_values|` +
		`idp|idp_identifier|identity_provider|(?:login|domain|kc_idp)_hint)$)|(?:[_-]id|[a-z]I[dD])$`)
	// plainWords matches header values made of plain words and short numbers.
	plainWords = lazily(`^(?:(?:[A-Z]?[a-z]{1,14}|v?[0-9]{1,4})?(?:[^A-Za-z0-9]|$))*$`)
	scheme     = lazily(`(?i)^\s*(?:bearer|basic|token|apikey|bot)\s+`)
	spelledOut = lazily(`(?i)\b(?:bearer|basic)\s+([\w.~+/=-]{4,})|secret\\?"\s*:\s*\\?"([^"\\]+)`)
	userInfo   = lazily(`^(?:\w+://)?([^/@\s]+)@`)
	parameter  = lazily(`(?:^|[?&;#])([\w.\[\]-]+)=([^&#]+)`)
	// setting matches a name and its value, quoted or not, and option a flag and the string after it.
	setting = lazily(`([\w.-]+)["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^"'\s,&{}\[\]][^"'\n,&{}\[\]]*))`)
	option  = lazily(`["'](--?[\w-]+)["']\s*,\s*["']([^-"'][^"']*)`)
	// labelled matches a credential within a command line, JSON or a connection string: after its name, as a member,
	// after its flag, or as curl's login.
	labelled = lazily(`(?i)(?:` + credentialName + `(?:(?:=|: ?)\\?["']?|\\?["']: ?\\?["'])|--[\w-]*` + credentialWord + ` ["']?|(?:-u|--user) ["']?[\w.@-]+:)` +
		`(?:(?:bearer|basic|token|apikey|bot) |([^\s"'\\$%&;@/~.({\[<\x60-][^\s"'\\&;]{3,}))`)
	// shellValue matches the start of a value that the shell fills in.
	shellValue = lazily(`([=:/])(?:\$[\w(]|\x60|%[A-Za-z_]\w{2,}%)`)
	// pathValue needs a dot or small letters, since a key in base64 can start with a slash too.
	pathValue = lazily(`^(?:[A-Za-z]:|~|\.\.?)?[/\\](?:.*\.|[a-z/\\_-]*$)`)
	pathName  = lazily(`(?i)(?:file|path|dir|home|sock)$`)
	anyURL    = lazily(`\w+://[^\s"']+`)
	longWord  = lazily(`[A-Za-z0-9_-]{20,}`)
	mixedRun  = lazily(`[0-9][A-Za-z]+[0-9]|[0-9]{20}|[A-Z][a-z]?[A-Z][a-z]+[A-Z][a-z]?[A-Z]`)
)

// secrets finds credentials by where they stand, what they are called, and how random they look.
// It errs towards finding one: the price is a reference or a placeholder, and that of a miss is a leak.
func (s System) secrets(server Server) (found []credential) {
	for _, a := range s.Flags.Split(server.Args) {
		found = append(found, s.secretsInArgument(a, s.Flags[a.Flag])...)
	}
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		found = append(found, s.secretsInVariable(server, name)...)
	}
	return found
}

// misplaced reports whether what stands for a file's path may be the file's content.
func (s System) misplaced(path string, flag Flag) bool {
	return flag.Holds != HoldsFolder && text.MayBeSecret(path) && !exists(s.Absolute(path))
}

func (s System) secretsInArgument(a Argument, flag Flag) []credential {
	var found finder
	if path, isPath := flag.pathIn(literalPart(a.Value)); isPath {
		if s.misplaced(path, flag) {
			found.add(a.Flag, path)
		}
		return found
	}
	switch value := literalPart(a.Value); flag.Holds {
	case HoldsHeader:
		name, content, _ := strings.Cut(value, ":")
		found.named("the header "+name, name, content)
		if !plainWords().MatchString(content) {
			found.add("the header "+name, withoutScheme(content))
		}
	case HoldsCommand:
		found.random(a.Flag, value)
		value = shellValue().ReplaceAllString(value, "$1\x00")
		found.spelledOut(a.Flag, value)
		for _, address := range anyURL().FindAllString(value, -1) {
			found.inURL(a.Flag, address)
		}
	case HoldsJSON:
		found.spelledOut(a.Flag, value)
	case HoldsSecret:
		found.add(a.Flag, value)
	case HoldsProxy:
		found.login(a.Flag, value)
	case HoldsPair:
		name, content, _ := strings.Cut(value, "=")
		found.inPair(a.Flag+" "+name, strings.TrimSpace(name), content)
	case HoldsPublic:
		found.inPublic(a.Flag, value)
	default:
		found.inURL("the URL", value)
	}
	return found
}

// secretsInVariable judges a variable by itself, and by what it would be in the arguments that refer to it.
func (s System) secretsInVariable(server Server, name string) []credential {
	where, value := "the variable "+name, server.Env[name]
	for _, a := range s.Flags.Split(server.Args) {
		written := s.secretsInArgument(a, s.Flags[a.Flag])
		a.Value = placeholder.Replace(a.Value, func(p placeholder.Placeholder) string {
			if p.Variable == name {
				return value
			}
			return p.Text
		})
		isNew := func(c credential) bool { return !slices.Contains(written, c) }
		if slices.ContainsFunc(s.secretsInArgument(a, s.Flags[a.Flag]), isNew) && value != "" && literalPart(value) == value {
			return []credential{{where, withoutScheme(value)}}
		}
	}
	if known, isCarried := carriedVariables()[name]; isCarried {
		return s.secretsInArgument(Argument{Flag: where, Value: value}, Flag{Holds: known.holds})
	}
	var found finder
	value = literalPart(value)
	found.login(where, value)
	found.spelledOut(where, value)
	if pathName().MatchString(name) || pathValue().MatchString(value) {
		found.random(where, value)
	} else {
		found.named(where, name, value)
	}
	return found
}

// secretsIn finds credentials in lines of any config syntax, whatever they belong to.
func secretsIn(lines string) []credential {
	var found finder
	lines = literalPart(lines)
	for _, pattern := range []*regexp.Regexp{setting(), option()} {
		for _, parts := range pattern.FindAllStringSubmatch(lines, -1) {
			found.named("", parts[1], strings.TrimSpace(strings.Join(parts[2:], "")))
		}
	}
	for _, address := range anyURL().FindAllString(lines, -1) {
		found.inURL("", address)
	}
	found.spelledOut("", lines)
	return found
}

// literalPart puts a NUL in the place of each reference and placeholder, or else its default, which is literal too.
func literalPart(value string) string {
	for _, reference := range secret.References(value) {
		value = strings.ReplaceAll(value, reference, "\x00")
	}
	return placeholder.Replace(value, func(p placeholder.Placeholder) string { return cmp.Or(p.Default, "\x00") })
}

// A finder collects secrets from the literalPart of values.
type finder []credential

func (f *finder) add(where, value string) {
	if value != "" && !strings.Contains(value, "\x00") {
		*f = append(*f, credential{where, value})
	}
}

func (f *finder) named(where, name, value string) {
	if secretName().MatchString(name) || scheme().MatchString(value) {
		f.add(where, withoutScheme(value))
	}
	f.random(where, value)
}

func withoutScheme(value string) string {
	return strings.TrimSpace(scheme().ReplaceAllString(value, ""))
}

func (f *finder) random(where, value string) {
	for _, word := range longWord().FindAllString(value, -1) {
		if mixedRun().MatchString(word) {
			f.add(where, word)
		}
	}
}

func (f *finder) spelledOut(where, value string) {
	for _, pattern := range []*regexp.Regexp{spelledOut(), labelled()} {
		for _, parts := range pattern.FindAllStringSubmatch(value, -1) {
			f.add(where, strings.Join(parts[1:], ""))
		}
	}
}

func (f *finder) login(where, value string) {
	if parts := userInfo().FindStringSubmatch(value); parts != nil {
		f.add("the login in "+where, parts[1])
	}
}

func (f *finder) inURL(where, value string) {
	_, address, isURL := strings.Cut(value, "://")
	if !isURL {
		return
	}
	f.login(where, value)
	if end := strings.IndexAny(address, "/?"); end >= 0 {
		for _, parts := range parameter().FindAllStringSubmatch(address[end:], -1) {
			f.named("the parameter "+parts[1]+" of "+where, parts[1], parts[2])
		}
		f.random("a part of "+where, address[end:])
	}
}

func (f *finder) inPair(where, name, value string) {
	if identifierName().MatchString(name) && !secretName().MatchString(name) {
		f.inPublic(where, value)
		return
	}
	f.named(where, name, value)
	f.inURL(where, value)
}

// inPublic looks only for a parameter that the value repeats from the server's URL.
func (f *finder) inPublic(where, value string) {
	_, query, _ := strings.Cut(value, "?")
	for _, parts := range parameter().FindAllStringSubmatch(query, -1) {
		if secretName().MatchString(parts[1]) {
			f.add("the parameter "+parts[1]+" of "+where, parts[2])
		}
	}
}

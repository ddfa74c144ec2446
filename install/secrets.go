package install

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A secret is a literal part of an entry that is, or may well be, a credential.
type secret struct {
	where string // names it without showing it
	value string
}

var (
	secretName = lazily(`(?i)auth|token|key|secret|passw|cookie|credential|session|signature|jwt|^(?:sig|code|pat|pwd)$`)
	// harmless matches header values made of plain words and short numbers.
	harmless   = lazily(`^(?:(?:[A-Z]?[a-z]{1,14}|v?[0-9]{1,4})?(?:[^A-Za-z0-9]|$))*$`)
	scheme     = lazily(`(?i)^\s*(?:bearer|basic|token|apikey|bot)\s+`)
	spelledOut = lazily(`(?i)\b(?:bearer|basic)\s+([\w.~+/=-]{4,})|secret\\?"\s*:\s*\\?"([^"\\]+)`)
	userInfo   = lazily(`^(?:\w+://)?([^/@\s]+)@`)
	parameter  = lazily(`(?:^|[?&;#])([\w.\[\]-]+)=([^&#]+)`)
	// setting matches a name and its value, quoted or not, and option a flag and the string after it.
	setting  = lazily(`([\w.-]+)["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^"'\s,&{}\[\]][^"'\n,&{}\[\]]*))`)
	option   = lazily(`["'](--?[\w-]+)["']\s*,\s*["']([^-"'][^"']*)`)
	anyURL   = lazily(`\w+://[^\s"']+`)
	longWord = lazily(`[A-Za-z0-9_-]{20,}`)
	mixedRun = lazily(`[0-9][A-Za-z]+[0-9]|[A-Z][a-z]?[A-Z][a-z]+[A-Z][a-z]?[A-Z]`)
)

// secrets finds credentials by where they stand, what they are called, and how random they look.
// It errs towards finding one: the price is a placeholder, and that of a miss is a leak.
func (s Server) secrets() []secret {
	var found finder
	s.flags(func(_ int, flag, value string) {
		if _, isPath := pathIn(flag, value); isPath {
			return
		}
		value = literalPart(value)
		switch flag {
		case "--header":
			name, content, _ := strings.Cut(value, ":")
			found.named("the header "+name, name, content)
			if !harmless().MatchString(content) {
				found.add("the header "+name, credential(content))
			}
		case "--header-command":
			found.spelledOut(flag, value)
			found.random(flag, value)
		case "--static-oauth-client-info", "--static-oauth-client-metadata":
			found.spelledOut(flag, value)
		case "--idp-client-secret":
			found.add(flag, value)
		case "--proxy":
			found.login(flag, value)
		case "--authorize-param":
			if name, content, _ := strings.Cut(value, "="); secretName().MatchString(name) {
				found.add(flag+" "+name, content)
			}
		case "--authorization-server", "--token-endpoint", "--idp-token-endpoint", "--resource", "--client-metadata-url", "--auth-success-url":
			// These are public, and the tenant ids in them look random.
		default:
			found.inURL("the URL", value)
		}
	})
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		value := literalPart(s.Env[name])
		found.login("the variable "+name, value)
		if strings.HasPrefix(value, "/") || strings.Contains(value, `\`) { // a path, or base64
			found.random("the variable "+name, value)
		} else {
			found.named("the variable "+name, name, value)
		}
	}
	return found
}

// secretsIn finds credentials in lines of any config syntax, whatever they belong to.
func secretsIn(lines string) []secret {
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

// literalPart puts a NUL in the place of each placeholder, or else its default, which is literal too.
func literalPart(value string) string {
	return placeholder().ReplaceAllStringFunc(value, func(found string) string {
		if _, fallback := variableIn(found); fallback != "" {
			return fallback
		}
		return "\x00"
	})
}

// A finder collects secrets from the literalPart of values.
type finder []secret

func (f *finder) add(where, value string) {
	if value != "" && !strings.Contains(value, "\x00") {
		*f = append(*f, secret{where, value})
	}
}

func (f *finder) named(where, name, value string) {
	if secretName().MatchString(name) || scheme().MatchString(value) {
		f.add(where, credential(value))
	}
	f.random(where, value)
}

func credential(value string) string { return strings.TrimSpace(scheme().ReplaceAllString(value, "")) }

func (f *finder) random(where, value string) {
	for _, word := range longWord().FindAllString(value, -1) {
		if mixedRun().MatchString(word) {
			f.add(where, word)
		}
	}
}

func (f *finder) spelledOut(where, value string) {
	for _, parts := range spelledOut().FindAllStringSubmatch(value, -1) {
		f.add(where, parts[1]+parts[2])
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

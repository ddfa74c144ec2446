package install

import (
	"slices"
	"strings"
)

// A Grammar describes the bridge's flags, each under its name with the dashes.
type Grammar map[string]Flag

// A Flag is what editing an entry needs to know of one of the bridge's flags.
type Flag struct {
	TakesValue bool
	Repeats    bool
	Expands    bool // the bridge fills in ${NAME} in its value
	Holds      Content
}

// Content is the kind of a flag's value. One of no kind is searched for secrets like a URL.
type Content string

// The kinds.
const (
	HoldsHeader  Content = "header" // "Name: value"
	HoldsPair    Content = "pair"   // "name=value"
	HoldsPath    Content = "path"   // of a file to read
	HoldsFolder  Content = "folder" // which need not be there yet
	HoldsJSON    Content = "json"   // an object, or @ and a path
	HoldsCommand Content = "command"
	HoldsProxy   Content = "proxy"
	HoldsSecret  Content = "secret"
	HoldsPublic  Content = "public" // no secret, however random it looks
)

// answerWithinFlag belongs to the host, and not to the server.
const answerWithinFlag = "--answer-within"

// An Argument is a flag with any value, or a positional value with no flag.
type Argument struct {
	Flag, Value string
	form        form
}

type form int

const (
	apart  form = iota // --flag value
	joined             // --flag=value
	alone              // --flag
)

// Arguments are a command line.
type Arguments []Argument

// Split reads a command line. An unknown flag is taken to have no value.
func (g Grammar) Split(words []string) (all Arguments) {
	for i := 0; i < len(words); i++ {
		switch flag, value, isJoined := strings.Cut(words[i], "="); {
		case words[i] == "--": // the rest is positional
			all = append(all, Argument{"--", "", alone})
			for i++; i < len(words); i++ {
				all = append(all, Argument{Value: words[i]})
			}
		case !strings.HasPrefix(flag, "-") || flag == "-":
			all = append(all, Argument{Value: words[i]})
		case isJoined:
			all = append(all, Argument{flag, value, joined})
		case g[flag].TakesValue && i+1 < len(words):
			i++
			all = append(all, Argument{flag, words[i], apart})
		default:
			all = append(all, Argument{flag, "", alone})
		}
	}
	return all
}

// Words undoes Split.
func (all Arguments) Words() (words []string) {
	for _, a := range all {
		switch {
		case a.Flag == "":
			words = append(words, a.Value)
		case a.form == alone:
			words = append(words, a.Flag)
		case a.form == joined:
			words = append(words, a.Flag+"="+a.Value)
		default:
			words = append(words, a.Flag, a.Value)
		}
	}
	return words
}

// Partition returns the arguments that pass a test, and the others.
func (all Arguments) Partition(test func(Argument) bool) (yes, no Arguments) {
	for _, a := range all {
		if test(a) {
			yes = append(yes, a)
		} else {
			no = append(no, a)
		}
	}
	return yes, no
}

// Only returns the uses of one flag, or for "" the positional values.
func (all Arguments) Only(flag string) Arguments {
	uses, _ := all.Partition(func(a Argument) bool { return a.Flag == flag })
	return uses
}

// Merge adds flags to a command line. Each takes the place of an earlier one that it would override.
func (g Grammar) Merge(all, added Arguments) Arguments {
	all = slices.Clone(all)
	for _, a := range added {
		overrides := func(old Argument) bool {
			return g.Matches(old, a.Flag, a.Value) || old.Flag == a.Flag && !g[a.Flag].Repeats
		}
		if first := slices.IndexFunc(all, overrides); first >= 0 {
			all = slices.Insert(slices.DeleteFunc(all, overrides), first, a)
		} else {
			all = append(all, a)
		}
	}
	return all
}

// Matches reports whether an argument gives a flag that value, or a header or pair of that name.
func (g Grammar) Matches(a Argument, flag, value string) bool {
	name := func(value, separator string) string {
		name, _, _ := strings.Cut(value, separator)
		return strings.TrimSpace(name)
	}
	switch holds := g[flag].Holds; {
	case a.Flag != flag:
		return false
	case holds == HoldsHeader:
		return strings.EqualFold(name(a.Value, ":"), name(value, ":"))
	case holds == HoldsPair:
		return name(a.Value, "=") == name(value, "=")
	}
	return a.Value == value
}

// mapValues returns a command line with each value changed.
func (g Grammar) mapValues(words []string, change func(a Argument, flag Flag) string) []string {
	all := g.Split(words)
	for i, a := range all {
		all[i].Value = change(a, g[a.Flag])
	}
	return all.Words()
}

// pathIn returns the file or folder that a value names, if it names one.
func (f Flag) pathIn(value string) (path string, found bool) {
	if f.Holds == HoldsJSON {
		return strings.CutPrefix(value, "@")
	}
	return value, f.Holds == HoldsPath || f.Holds == HoldsFolder
}

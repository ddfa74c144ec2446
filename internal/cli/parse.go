package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/mcp-tether/mcp-tether/install"
)

func grammar(flags any) (*kong.Kong, error) {
	return kong.New(flags, kong.Name(program), kong.NoDefaultHelp())
}

// grammarOf describes a command's flags for those who take command lines apart.
func grammarOf(command any) (install.Grammar, error) {
	parser, err := grammar(command)
	if err != nil {
		return nil, err
	}
	return flagsOf(parser), nil
}

// flagsOf also reads two tags of our own: holds, an install.Content, and expands, where ${VAR} is filled in.
func flagsOf(parser *kong.Kong) install.Grammar {
	flags := install.Grammar{}
	for _, flag := range parser.Model.Flags {
		flags["--"+flag.Name] = install.Flag{
			TakesValue: !flag.IsBool(), Repeats: flag.IsCumulative(), Expands: flag.Tag.Has("expands"), Holds: install.Content(flag.Tag.Get("holds")),
		}
	}
	return flags
}

// parseBridgeFlags reads a bridge's command line, such as the arguments in a host's entry.
func parseBridgeFlags(args []string) (*bridgeFlags, error) {
	flags := &bridgeFlags{}
	if err := parse(flags, args); err != nil {
		return nil, usageError{err}
	}
	return flags, nil
}

// parse fills flags from the arguments. It takes kong's steps one by one, because Kong.Parse and
// Context.Validate look methods up by name, which makes the linker keep every exported method of
// every package: over 3 MiB.
func parse(flags any, args []string) error {
	parser, err := grammar(flags)
	if err != nil {
		return err
	}
	if err := checkSplit(flagsOf(parser).Split(args)); err != nil {
		return err
	}
	trace, err := kong.Trace(parser, args)
	if err == nil {
		err = trace.Error
	}
	// Some hosts split an argument at its spaces, so the stray word may be a token.
	if err != nil && strings.HasPrefix(err.Error(), "unexpected argument") {
		return errors.New("there is an argument too many; a value with spaces must reach " + program + " as one argument")
	}
	// A value that starts with a dash is taken for a flag, and may be a key in PEM form.
	if flag, _, quotesValue := strings.Cut(fmt.Sprint(err), ": expected string value"); quotesValue {
		return fmt.Errorf("%s needs a value; write %[1]s=VALUE if that starts with a dash", flag)
	}
	if err == nil {
		err = trace.Reset()
	}
	if err == nil {
		_, err = trace.Apply()
	}
	if err != nil {
		return err
	}
	return validate(parser.Model.Values())
}

// checkSplit finds arguments that were joined or split in the wrong place, or are no text. It quotes no value.
func checkSplit(args install.Arguments) error {
	var before install.Argument
	for _, a := range args {
		if before.Flag == "--header" && strings.HasSuffix(before.Value, ":") && a.Flag == "" && !strings.Contains(a.Value, "://") {
			return errors.New(`a header and its value arrived as two arguments: write --header "Name: value"`)
		}
		if before = a; a.Flag == "" && !utf8.ValidString(a.Value) { // kong would replace its bytes
			return errors.New("an argument is not in UTF-8")
		}
		if flag, _, spaced := strings.Cut(a.Flag, " "); spaced && strings.HasPrefix(flag, "--") {
			return fmt.Errorf("%s and what follows it arrived as one argument: split them into two arguments, or write %[1]s=VALUE", flag)
		}
	}
	return nil
}

// validate enforces the two constraints that the grammars use.
func validate(values []*kong.Value) error {
	for _, value := range values {
		switch {
		case value.Required && !value.Set:
			return fmt.Errorf("%s is missing", value.ShortSummary())
		case value.Enum != "" && !slices.Contains(value.EnumSlice(), value.Target.String()):
			return fmt.Errorf("%s must be one of %s, not %q", value.ShortSummary(), strings.Join(value.EnumSlice(), ", "), value.Target.String())
		}
	}
	return nil
}

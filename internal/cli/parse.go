package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

func grammar(flags any) (*kong.Kong, error) {
	return kong.New(flags, kong.Name(program), kong.NoDefaultHelp())
}

// parse fills flags from the arguments. It takes kong's steps one by one, because Kong.Parse and
// Context.Validate look methods up by name, which makes the linker keep every exported method of
// every package: about an eighth of the binary.
func parse(flags any, args []string) error {
	parser, err := grammar(flags)
	if err != nil {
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

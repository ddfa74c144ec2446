package caller

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/text"
)

// Arguments builds a call's arguments. KEY=VALUE takes its type from the tool's schema, and is
// repeated for a list; KEY:=JSON is sent as it stands. It also returns the keys that the schema lacks.
// Its errors quote no value.
func (t Tool) Arguments(pairs []string) (arguments json.RawMessage, unlisted []string, err error) {
	root := t.schema()
	parameters := parametersOf(root)
	given, lists := map[string]json.RawMessage{}, map[string][]json.RawMessage{}
	for n, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		key, isJSON := strings.CutSuffix(key, ":")
		if !found || key == "" {
			return nil, nil, fmt.Errorf("argument number %d is not KEY=VALUE", n+1)
		}
		var p Parameter
		if i := slices.IndexFunc(parameters, func(p Parameter) bool { return p.Name == key }); i >= 0 {
			p = parameters[i]
		} else if p = parameterOf(root, key, root.AdditionalProperties); parameters != nil && p.Types == nil {
			unlisted = append(unlisted, key)
		}
		typed, isItem, err := p.read(value, isJSON, repeats(pairs, key))
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("%s %w", key, err)
		case given[key] != nil || lists[key] != nil && !isItem:
			return nil, nil, fmt.Errorf("%s is given twice", key)
		case isItem:
			lists[key] = append(lists[key], typed)
		default:
			given[key] = typed
		}
	}
	all := map[string]any{}
	for key, value := range given {
		all[key] = value
	}
	for key, items := range lists {
		all[key] = items
	}
	for _, p := range parameters {
		if p.Required && all[p.Name] == nil {
			return nil, nil, fmt.Errorf("%s needs %s=VALUE%s", t.Name, p.Name, slipFor(p.Name, unlisted))
		}
	}
	arguments, err = json.Marshal(all)
	return arguments, unlisted, err
}

func repeats(pairs []string, key string) bool {
	isKey := func(pair string) bool { return strings.HasPrefix(pair, key+"=") }
	return slices.ContainsFunc(pairs[slices.IndexFunc(pairs, isKey)+1:], isKey)
}

func slipFor(name string, unlisted []string) string {
	for _, key := range unlisted {
		if text.Suggest(key, []string{name}) != "" {
			return ", and has no " + key
		}
	}
	return ""
}

// read returns a value of the parameter, or else one item of its list.
func (p Parameter) read(value string, isJSON, repeated bool) (typed json.RawMessage, isItem bool, err error) {
	if isJSON {
		if !json.Valid([]byte(value)) {
			return nil, false, errors.New("has := and so must be JSON")
		}
		return json.RawMessage(value), false, nil
	}
	// What starts like a list and is none is a mistake, not an item.
	item, isItem := typeAs(value, p.ItemTypes)
	isItem = isItem && slices.Contains(p.Types, "array") && !strings.HasPrefix(value, "[")
	if typed, fits := typeAs(value, p.Types); fits && (!isItem || !repeated) {
		return typed, false, nil
	} else if isItem {
		return item, true, nil
	}
	return nil, false, fmt.Errorf("must be of type %s", p.Type())
}

// typeAs reads a value as one of the types. Its digits go out as they were typed.
// Where a string would do as well, only what is exactly a value of another of the types is taken for that.
func typeAs(value string, types []string) (typed json.RawMessage, fits bool) {
	allows := func(name string) bool { return slices.Contains(types, name) }
	if literal := bytes.TrimSpace([]byte(value)); json.Valid(literal) {
		switch name := typeOf(literal); {
		case name == "string" && types != nil, name == "null" && allows("string"):
		case types == nil, allows(name), name == "integer" && allows("number"):
			return literal, true
		}
	}
	if types != nil && !allows("string") {
		return nil, false
	}
	typed, err := json.Marshal(value)
	return typed, err == nil
}

// Type describes the parameter's type for a person.
func (p Parameter) Type() string {
	if p.Types == nil {
		return "any"
	}
	names := slices.Clone(p.Types)
	if i := slices.Index(names, "array"); i >= 0 && p.ItemTypes != nil {
		names[i] += " of " + strings.Join(p.ItemTypes, " or ")
	}
	return strings.Join(names, " or ")
}

// Summary describes what the parameter takes.
func (p Parameter) Summary() string {
	facts := []string{p.Type()}
	if p.Required {
		facts = append(facts, "required")
	}
	if p.Default != nil {
		facts = append(facts, "default "+string(p.Default))
	}
	if p.Choices != nil {
		facts = append(facts, fmt.Sprintf("one of %s", p.Choices))
	}
	return strings.Join(facts, ", ")
}

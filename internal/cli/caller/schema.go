package caller

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A schema is the part of JSON Schema that decides a value's type. The server does the validating.
type schema struct {
	Type                 json.RawMessage
	Description          string
	Default              json.RawMessage
	Enum                 []json.RawMessage
	Const                json.RawMessage
	Items, Not           *schema
	Properties           map[string]*schema
	AdditionalProperties *schema
	Required             []string
	Ref                  string `json:"$ref"`
	AnyOf, OneOf, AllOf  []*schema
	Defs                 map[string]*schema `json:"$defs"`
	Definitions          map[string]*schema
}

// A Parameter is one argument of a tool.
type Parameter struct {
	Name        string
	Description string
	Required    bool
	Default     json.RawMessage
	Choices     []json.RawMessage
	// Types are JSON Schema's. With none, any will do.
	Types, ItemTypes []string
}

// Parameters returns the tool's arguments: the required ones, then the others, each by name.
func (t Tool) Parameters() []Parameter { return parametersOf(t.schema()) }

func (t Tool) schema() *schema {
	root := new(schema)
	_ = decodeLeniently(t.InputSchema, root) // with no schema there are no parameters
	return root
}

func parametersOf(root *schema) (parameters []Parameter) {
	properties := map[string][]*schema{}
	for _, variant := range variants(root, root) {
		for name, property := range variant.Properties {
			properties[name] = append(properties[name], property)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		parameters = append(parameters, parameterOf(root, name, properties[name]...))
	}
	optional := map[bool]int{false: 1}
	slices.SortStableFunc(parameters, func(a, b Parameter) int { return optional[a.Required] - optional[b.Required] })
	return parameters
}

func parameterOf(root *schema, name string, schemas ...*schema) Parameter {
	p := Parameter{Name: name, Required: slices.Contains(root.Required, name)}
	for _, variant := range variants(root, schemas...) {
		p.Description, p.Types = cmp.Or(p.Description, variant.Description), variant.addTypes(p.Types)
		p.Choices = append(p.Choices, variant.choices()...)
		if p.Default == nil {
			p.Default = variant.Default
		}
		for _, item := range variants(root, variant.Items) {
			p.ItemTypes = item.addTypes(p.ItemTypes)
		}
	}
	if slices.ContainsFunc(schemas, (*schema).offersAnything) {
		p.Types = nil
	}
	return p
}

// variants returns the schemas, and all that they refer to or combine, each once.
func variants(root *schema, start ...*schema) (all []*schema) {
	seen := map[*schema]bool{nil: true}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; !seen[s] {
			seen[s], all = true, append(all, s)
			queue = append(append(queue, target(root, s.Ref)), slices.Concat(s.AnyOf, s.OneOf, s.AllOf)...)
		}
	}
	return all
}

// target follows a reference within the schema.
func target(root *schema, ref string) *schema {
	if unescaped, err := url.PathUnescape(ref); err == nil {
		ref = unescaped
	}
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return nil
	}
	s := root
	for steps = steps[1:]; len(steps) > 0 && s != nil; steps = steps[1:] {
		if only, found := map[string]*schema{"items": s.Items, "additionalProperties": s.AdditionalProperties}[steps[0]]; found {
			s = only
			continue
		}
		if len(steps) == 1 {
			return nil
		}
		members := map[string]map[string]*schema{"$defs": s.Defs, "definitions": s.Definitions, "properties": s.Properties}[steps[0]]
		list := map[string][]*schema{"anyOf": s.AnyOf, "oneOf": s.OneOf, "allOf": s.AllOf}[steps[0]]
		steps = steps[1:]
		s = members[strings.NewReplacer("~1", "/", "~0", "~").Replace(steps[0])]
		if i, err := strconv.ParseUint(steps[0], 10, 16); err == nil && int(i) < len(list) {
			s = list[i]
		}
	}
	return s
}

// offersAnything reports an alternative that takes any type. Beside a type of the schema's own, that only adds a constraint.
func (s *schema) offersAnything() bool {
	return s != nil && s.Type == nil && s.Ref == "" && s.AllOf == nil && slices.ContainsFunc(slices.Concat(s.AnyOf, s.OneOf), (*schema).takesAnything)
}

// takesAnything reports a schema that says nothing of the type.
func (s *schema) takesAnything() bool {
	return s != nil && s.addTypes(nil) == nil && s.Ref == "" && s.Properties == nil && s.Items == nil && s.Not == nil && len(s.AnyOf)+len(s.OneOf)+len(s.AllOf) == 0
}

func (s *schema) choices() []json.RawMessage {
	if s.Const != nil {
		return []json.RawMessage{s.Const}
	}
	return s.Enum
}

func (s *schema) addTypes(types []string) []string {
	var own []string
	if json.Unmarshal(s.Type, &own) != nil && s.Type != nil {
		own = []string{string(bytes.Trim(s.Type, `"`))}
	}
	if own == nil {
		for _, choice := range s.choices() {
			own = append(own, typeOf(choice))
		}
	}
	for _, name := range own {
		if !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	return types
}

// typeOf names the type of a JSON value that has no blank before it.
func typeOf(value []byte) string {
	switch value[0] {
	case '"':
		return "string"
	case '{':
		return "object"
	case '[':
		return "array"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	if bytes.ContainsAny(value, ".eE") {
		return "number"
	}
	return "integer"
}

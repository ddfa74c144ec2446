package caller

import (
	"fmt"
	"strings"
	"testing"
)

const everyShape = `{"type": "object", "required": [], "properties": {
	"s": {"type": "string"}, "i": {"type": "integer"}, "n": {"type": "number"}, "b": {"type": "boolean"}, "o": {"type": "object"},
	"any": true, "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "text": {"type": ["string", "null"]},
	"either": {"type": ["integer", "string"]}, "level": {"enum": [1, 2]}, "code": {"enum": ["1", "2"]},
	"zips": {"type": "array", "items": {"$ref": "#/$defs/zip"}}, "same": {"$ref": "#/properties/zips/items"},
	"first": {"$ref": "#/properties/code2/anyOf/0"}, "code2": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "zip": {"$ref": "#/%24defs/zip"},
	"zod": {"anyOf": [{"not": {}}, {"type": "string"}]}, "both": {"allOf": [{"type": "string"}, {"anyOf": [{"minLength": 1}]}]},
	"optional": {"anyOf": [{}, {"type": "null"}]}, "to": {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]},
	"loop": {"$ref": "#/$defs/loop"}, "pair": {"type": "array", "items": [{"type": "integer"}]}
}, "$defs": {"zip": {"allOf": [{"type": "string"}]}, "loop": {"anyOf": [{"$ref": "#/$defs/loop"}, {"type": "boolean"}]}}}`

func TestValuesTakeTheirTypesFromTheSchema(t *testing.T) {
	for pairs, want := range map[string]string{
		"":                       `{}`,
		"s=01234|i=3|b=true":     `{"b":true,"i":3,"s":"01234"}`,
		`s="a=b"`:                `{"s":"\"a=b\""}`,
		"s=":                     `{"s":""}`,
		"i=12345678901234567890": `{"i":12345678901234567890}`,
		"n=1.10":                 `{"n":1.10}`,
		`o={"a": 1}`:             `{"o":{"a":1}}`,
		"any=1|other=x":          `{"any":1,"other":"x"}`,
		"maybe=null|text=null":   `{"maybe":null,"text":"null"}`,
		"either=7":               `{"either":7}`,
		"either=07":              `{"either":"07"}`,
		"level=1|code=1":         `{"code":"1","level":1}`,
		"zips=1|zips=2|same=3":   `{"same":"3","zips":["1","2"]}`,
		`zips=["1"]|pair=1`:      `{"pair":[1],"zips":["1"]}`,
		"loop=false|text:=null":  `{"loop":false,"text":null}`,
		"first=1|zip=2":          `{"first":"1","zip":"2"}`,
		`optional=5|any="1"`:     `{"any":"1","optional":5}`,
		"zod=1|both=2":           `{"both":"2","zod":"1"}`,
		"to=a":                   `{"to":"a"}`,
		"to=a|to=b":              `{"to":["a","b"]}`,
		"i=hush":                 "i must be of type integer",
		"i=1.5":                  "i must be of type integer",
		"b=yes":                  "b must be of type boolean",
		"zips=[hush":             "zips must be of type array of string",
		"s:=hush":                "s has := and so must be JSON",
		"s=a|s=b":                "s is given twice",
		`zips=1|zips=["2"]`:      "zips is given twice",
		"s=a|hush":               "argument number 2 is not KEY=VALUE",
	} {
		arguments, _, err := Tool{InputSchema: []byte(everyShape)}.Arguments(strings.FieldsFunc(pairs, func(r rune) bool { return r == '|' }))
		got := string(arguments)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", pairs, got, want)
		}
	}
}

func TestAnUnlistedArgumentTakesTheTypeOfAdditionalProperties(t *testing.T) {
	for additional, want := range map[string]string{`{"type": "string"}`: `{"zip":"1"} []`, `false`: `{"zip":1} [zip]`} {
		arguments, unlisted, err := Tool{InputSchema: []byte(`{"properties": {"a": {}}, "additionalProperties": ` + additional + `}`)}.Arguments([]string{"zip=1"})
		if got := fmt.Sprintf("%s %s", arguments, unlisted); got != want || err != nil {
			t.Errorf("%s: got %s (%v)", additional, got, err)
		}
	}
}

func TestAMissingArgumentIsNamedWithItsLikelySlip(t *testing.T) {
	tool := Tool{Name: "save", InputSchema: []byte(`{"required": ["title"], "properties": {"title": {}}}`)}
	if _, _, err := tool.Arguments([]string{"titel=a"}); err == nil || err.Error() != "save needs title=VALUE, and has no titel" {
		t.Errorf("got %v", err)
	}
}

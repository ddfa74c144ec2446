package jsonrpc

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestFingerprint(t *testing.T) {
	long, many := strings.Repeat("x", 100), strings.Repeat(`{"b":1,"a":[2]},`, 1000)
	groups := [][]string{
		{``, `null`, `{}`, `{ }`},
		{`{"a":1,"b":"é/"}`, `{ "b" : "\u00e9\/", "\u0061" : 1 }`},
		{"[\"<\u2028\"]", `["\u003c\u2028"]`},
		{`{"a":"b","c":"d"}`},
		{`{"a":"d","c":"b"}`},
		{`{"b":"a","c":"d"}`},
		{`{"a":1,"a":2}`, `{"a":1,"\u0061":2}`},
		{`{"a":2,"a":1}`},
		{`{"` + long + `":1,"` + long + `":2}`},
		{`{"` + long + `":2,"` + long + `":1}`},
		{`{"a":1,"ab":2,"` + long + `":3}`, `{"` + long + `":3,"ab":2,"a":1}`},
		{`{"a":[1,2]}`},
		{`{"a":[2,1]}`},
		{`{"a":[12]}`},
		{`{"a":[[1],2]}`},
		{`{"a":[[1,2]]}`},
		{`{"a":"1"}`},
		{`{"a":1}`, `{"a":1.00}`},
		{`{"a":10}`, `{"a":10.0}`},
		{`{"a":1.5}`, `{"a":1.50}`},
		{`{"a":1.5e1}`},
		{`{"a":1.5e10}`},
		{`{"a":"1.0"}`},
		{`{"a":{}}`},
		{`{"a":[]}`},
		{`{"n":9007199254740993}`},
		{`{"n":9007199254740992}`},
		{`{"o":{"x":"` + long + `","y":1},"p":2}`, `{"p":2,"o":{"y":1,"x":"` + long + `"}}`},
		{`{"o":{"x":"` + long + `y","y":1},"p":2}`},
		{`[` + many + `0]`, `[` + strings.ReplaceAll(many, `"b":1,"a":[2]`, `"a":[2], "b":1`) + `0]`},
		{`[` + many + `1]`},
		{`[1,` + many + `0]`},
		{strings.Repeat(`{"b":0,"a":`, 100_000) + `1` + strings.Repeat(`}`, 100_000)},
	}
	seen := map[Fingerprint]int{}
	for i, group := range groups {
		for _, value := range group {
			if got := FingerprintOf(Value(value)); got != FingerprintOf(Value(group[0])) {
				t.Errorf("%.60s differs from %.60s", value, group[0])
			} else if other, found := seen[got]; found && other != i {
				t.Errorf("%.60s is taken for %.60s", value, groups[other][0])
			} else {
				seen[got] = i
			}
		}
	}
}

// Values with one fingerprint must be equal, or one call would get another's result.
func FuzzFingerprint(f *testing.F) {
	f.Add([]byte(`{"a":1,"b":[2,{"c":"\u0064"}]}`), []byte(`{"b":[2,{"c":"d"}],"a":1}`))
	f.Fuzz(func(t *testing.T, a, b []byte) {
		var values [2]any
		for i, data := range [][]byte{a, b} {
			if json.Unmarshal(data, &values[i]) != nil || values[i] == nil || !utf8.Valid(data) {
				return
			}
		}
		if FingerprintOf(bytes.TrimSpace(a)) == FingerprintOf(bytes.TrimSpace(b)) && !reflect.DeepEqual(values[0], values[1]) {
			t.Errorf("%s is taken for %s", a, b)
		}
	})
}

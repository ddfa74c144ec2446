package jsonrpc

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"
	"unicode/utf8"
)

// FuzzParse holds the scanner to encoding/json's verdict, and the edits to staying valid.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"a","params":{"name":"x","b":[1,-0.5e+3,{"c":null}],"name":"y"}}`,
		`{"jsonrpc":"2.0","id":"\ud83d","result":{"s":"12345678\\\"\u00e9 é1234567\t"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"a","params":{"name":1},"params":[]}`,
		`{"jsonrpc":"2.0","id":1,"result":{"name":1},"result":2}`,
		`{"jsonrpc":"2.0","id":1,"method":"a","params":["name"]}`,
		"{\"a\":\"1234567\x01\"}", `{"a":01}`, `{"a":1.}`, `{"a":-}`, `{"a":1e}`, `[1,]`, `{"a":1,}`, `{"a" 1}`, `[}`, `"\u12g4"`, `tru`, `-e1`, " {} ",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > 9000 {
			t.Skip("encoding/json has a depth limit")
		}
		Salvage(data, true)
		m, err := Parse(data)
		if valid := json.Valid(data); valid == errors.Is(err, ErrSyntax) {
			t.Fatalf("encoding/json says valid=%t, Parse says %v", valid, err)
		}
		if err != nil || !utf8.Valid(data) {
			return
		}
		var members, payload map[string]json.RawMessage
		_ = json.Unmarshal(data, &members)
		if !bytes.Equal(members["id"], m.ID) || !bytes.Equal(members["params"], m.Params) || !bytes.Equal(members["result"], m.Result) {
			t.Fatalf("the envelope is %+v", m)
		}
		if m.IsResponse() {
			_ = json.Unmarshal(m.Result, &payload)
		} else {
			_ = json.Unmarshal(m.Params, &payload)
			if got := m.Edited(m.SettingParam("k", Number(1))).Field("k"); string(got) != "1" {
				t.Fatalf("the new param is %s", got)
			}
		}
		if !bytes.Equal(m.Raw.Get("params"), m.Params) || !bytes.Equal(m.Raw.Get("result"), m.Result) {
			t.Fatalf("Get disagrees with Parse on %s", m.Raw)
		}
		if !bytes.Equal(payload["name"], m.Field("name")) {
			t.Fatalf("name is %s, want %s", m.Field("name"), payload["name"])
		}
		if got := m.WithID(Number(42)); string(got.ID) != "42" || !json.Valid(got.Raw) {
			t.Fatalf("with a new id: %s", got.Raw)
		}
	})
}

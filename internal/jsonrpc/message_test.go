package jsonrpc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		`{"jsonrpc":"2.0","id":1,"method":"a"}`:                        "request 1",
		`{ "method" : "a\u002fb", "\u0069d" : "é" , "jsonrpc":"2.0" }`: `request "é"`,
		`{"jsonrpc":"2.0","method":"a","params":[1]}`:                  "notification ",
		`{"result":null,"jsonrpc":"2.0","id":9007199254740993}`:        "response 9007199254740993",
		`{"jsonrpc":"2.0","id":2,"result":{},"error":null}`:            "response 2",
		`{"jsonrpc":"2.0","error":{"code":1}}`:                         "response ",
		`{"jsonrpc":"2.0","id":null,"method":"a"}`:                     "invalid ",
		`{"jsonrpc":"2.0","id":{},"method":"a"}`:                       "invalid ",
		`{"jsonrpc":"1.0","id":3,"method":"a"}`:                        "invalid 3",
		`{"jsonrpc":"2.0","id":4,"method":7}`:                          "invalid 4",
		`{"type":"heartbeat"}`:                                         "invalid ",
		`12`:                                                           "invalid ",
		`{"jsonrpc":"2.0","id":5,"method":"a"`:                         "syntax ",
		`{"jsonrpc":"2.0","id":5,"method":"a"}}`:                       "syntax ",
		``:                                                             "syntax ",
	} {
		m, err := Parse([]byte(line))
		kind := "notification"
		switch {
		case errors.Is(err, ErrSyntax):
			kind = "syntax"
		case err != nil:
			kind = "invalid"
		case m.IsRequest():
			kind = "request"
		case m.IsResponse():
			kind = "response"
		}
		if got := kind + " " + string(m.ID); got != want {
			t.Errorf("%s: %s, want %s", line, got, want)
		}
	}
}

func TestDepthHasNoLimit(t *testing.T) {
	deep := strings.Repeat(`[{"a":`, 100_000) + "1" + strings.Repeat("}]", 100_000)
	m, err := Parse([]byte(`{"jsonrpc":"2.0","id":1,"result":{"deep":` + deep + `}}`))
	if err != nil || string(m.Field("deep")) != deep {
		t.Fatal(err)
	}
}

func TestFieldFindsTheLastOfAnyNumber(t *testing.T) {
	for _, padding := range []int{0, notedFields - 2, notedFields - 1, 100} {
		params := `{"name":"first",` + strings.Repeat(`"x":0,`, padding) + `"name":"last"}`
		if got := NewRequest("a", Value(params)).Field("name").Text(); got != "last" {
			t.Errorf("with %d fields between: %q", padding, got)
		}
	}
}

func TestEditsLeaveOtherBytesAlone(t *testing.T) {
	for line, want := range map[string]string{
		`{"params":{"z":1.10, "a":1e400},"id":"x","jsonrpc":"2.0","method":"m"}`: `{"params":{"z":1.10, "a":1e400,"k":true},"id":7,"jsonrpc":"2.0","method":"m"}`,
		`{"id":1,"jsonrpc":"2.0","method":"m","params":{ }}`:                     `{"id":7,"jsonrpc":"2.0","method":"m","params":{ "k":true}}`,
		`{"id":1,"jsonrpc":"2.0","method":"m","params":{"k":[]}}`:                `{"id":7,"jsonrpc":"2.0","method":"m","params":{"k":true}}`,
		`{"jsonrpc":"2.0","method":"m","params":null,"id":1}`:                    `{"jsonrpc":"2.0","method":"m","params":{"k":true},"id":7}`,
		`{"jsonrpc":"2.0","method":"m","id":1}`:                                  `{"jsonrpc":"2.0","method":"m","id":7,"params":{"k":true}}`,
	} {
		m := mustParse([]byte(line))
		if got := m.Edited(m.SettingParam("k", Value("true")), m.SettingID(Number(7))).Raw; string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if got := Value(`{"a":{"b":1},"c":2}`).With(Value("3"), "a", "d", "e").Without("c"); string(got) != `{"a":{"b":1,"d":{"e":3}}}` {
		t.Errorf("got %s", got)
	}
}

func TestAStringIsExtendedInPlace(t *testing.T) {
	result := Value(`{"a":"","b":"\ud800\\"}`)
	got := NewResult(result, result.Get("b").Extending(`"`), result.Get("a").Extending("\n"), result.Setting("c", Number(1)))
	if want := `{"a":"\n","b":"\ud800\\\"","c":1}`; string(got.Result) != want {
		t.Errorf("got  %s\nwant %s", got.Result, want)
	}
}

func TestSplit(t *testing.T) {
	const one = `{"jsonrpc":"2.0","method":"a"}`
	for data, want := range map[string][]error{
		one:                            {nil},
		"[" + one + ", 1," + one + "]": {nil, ErrInvalid, nil},
		"[]":                           {ErrInvalid},
		"[" + one + ",":                {ErrSyntax},
	} {
		var got []error
		if Split([]byte(data), func(_ *Message, err error) { got = append(got, err) }); !slices.Equal(got, want) {
			t.Errorf("%s: %v", data, got)
		}
	}
}

func TestSalvage(t *testing.T) {
	for ends, want := range map[string]string{
		`{"jsonrpc":"2.0","id":7,"method":"a","params":{"x":"aaa`:            "7 false",
		`{"method":"a","params":{"id":1,"x":"aa"},"jsonrpc":"2.0","id":"k"}`: `"k" false`,
		`{"result":{"x":"aa[{","id":1},"id":8,"jsonrpc":"2.0"}` + "\r":       "8 true",
		`{"method":"a","params":{"x":"aa","id":1}}`:                          " false",
		`{"type":"heartbeat","id":1}`:                                        "1 false",
		`{"jsonrpc":"2.0"}`:                                                  " false",
		`aaaa`:                                                               " false",
	} {
		if id, isResponse := Salvage([]byte(ends), true); fmt.Sprint(string(id), " ", isResponse) != want {
			t.Errorf("%s: %s %t, want %s", ends, id, isResponse, want)
		}
	}
}

func TestSalvageOfManyIDsTakesLittleWork(t *testing.T) {
	cut := []byte(`{"result":[` + strings.Repeat(`{"id":1},`, 5000))
	if copies := testing.AllocsPerRun(1, func() { Salvage(cut, true) }); copies > 1000 {
		t.Errorf("%v copies", copies)
	}
}

func BenchmarkParse(b *testing.B) {
	for name, unit := range map[string]string{"plain": "abcdefgh", "escapes": `a\"b\n\u00e9`, "tokens": `","b",1.5,{"k":[true]},"`} {
		data := []byte(`{"jsonrpc":"2.0","id":1,"result":{"content":["` + strings.Repeat(unit, 1<<20/len(unit)) + `"]}}`)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				mustParse(data)
			}
		})
	}
}

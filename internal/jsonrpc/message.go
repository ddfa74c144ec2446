// Package jsonrpc reads a message's envelope and leaves the rest as bytes, so that unknown fields,
// key order and the spelling of numbers survive the relay.
package jsonrpc

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// Error codes of JSON-RPC itself.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// Errors of Parse.
var (
	ErrSyntax  = errors.New("not valid JSON")
	ErrInvalid = errors.New("not a JSON-RPC 2.0 message")
)

// A Message is a request, a notification or a response. Its values are parts of Raw.
type Message struct {
	Raw    Value
	ID     Value
	Method string
	Params Value
	Result Value
	Error  Value

	fields []field // of Params or Result, noted on the way so that no look-up scans a payload again
}

type field struct{ key, value Value }

const notedFields = 16

// Parse reads one message, which keeps referring to data.
// With ErrInvalid it still returns the id, if data was meant as a request and has one.
func Parse(data []byte) (*Message, error) {
	start := skipSpace(data, 0)
	if at(data, start) != '{' {
		if end := skipValue(data, start); end == bad || skipSpace(data, end) < len(data) {
			return &Message{}, ErrSyntax
		}
		return &Message{}, ErrInvalid
	}
	m := &Message{}
	var version, method Value
	end := walk(data, start, func(key Value, start int) int {
		var into *Value
		switch string(key.unquoted()) {
		case "jsonrpc":
			into = &version
		case "id":
			into = &m.ID
		case "method":
			into = &method
		case "error":
			into = &m.Error
		case "params":
			return m.notePayload(&m.Params, data, start)
		case "result":
			return m.notePayload(&m.Result, data, start)
		}
		end := skipValue(data, start)
		if into != nil && end != bad {
			*into = data[start:end]
		}
		return end
	})
	if end == bad || skipSpace(data, end) < len(data) {
		return &Message{}, ErrSyntax
	}
	m.Raw, m.Method = data[start:end], method.Text()
	if !m.Error.IsSet() {
		m.Error = nil
	}
	usableID := m.ID.IsString() || m.ID.IsNumber()
	switch {
	case version.Is("2.0") && m.Method != "" && (usableID || m.ID == nil):
	case version.Is("2.0") && method == nil && (m.Error != nil || m.Result != nil && usableID):
	case usableID && m.Result == nil && m.Error == nil:
		return &Message{ID: m.ID}, ErrInvalid
	default:
		return &Message{}, ErrInvalid
	}
	return m, nil
}

func (m *Message) notePayload(into *Value, data []byte, start int) (end int) {
	if m.fields = nil; at(data, start) == '{' {
		m.fields = make([]field, 0, 4)
		end = walk(data, start, func(key Value, start int) int {
			end := skipValue(data, start)
			if end != bad && len(m.fields) <= notedFields {
				m.fields = append(m.fields, field{key, data[start:end]})
			}
			return end
		})
	} else {
		end = skipValue(data, start)
	}
	if end != bad {
		*into = data[start:end]
	}
	return end
}

// Split calls each with the result of parsing every message in data: one, or those of a batch.
func Split(data []byte, each func(*Message, error)) {
	start := skipSpace(data, 0)
	if at(data, start) != '[' || at(data, skipSpace(data, start+1)) == ']' {
		each(Parse(data))
		return
	}
	end := skipValue(data, start)
	if end == bad || skipSpace(data, end) < len(data) {
		each(&Message{}, ErrSyntax)
		return
	}
	for _, element := range Value(data[start:end]).Members() {
		each(Parse(element))
	}
}

// IsRequest reports whether the message asks for an answer.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports whether the message is a result or an error.
func (m *Message) IsResponse() bool { return m.Method == "" }

// Code returns the code of an error. It is 0 if that is no number, so it is always safe to log.
func (m *Message) Code() int {
	code, _ := m.Error.Get("code").Float()
	return int(code)
}

// Field returns a member of the message's params or result.
func (m *Message) Field(name string) Value {
	payload := m.Params
	if m.IsResponse() {
		payload = m.Result
	}
	if len(m.fields) > notedFields || m.Params != nil && m.Result != nil {
		return payload.Get(name)
	}
	for _, f := range slices.Backward(m.fields) {
		if f.key.Is(name) {
			return f.value
		}
	}
	return nil
}

// SettingParam returns the edit of Raw that sets a member of a request's params.
func (m *Message) SettingParam(name string, value Value) Edit {
	if !m.Params.IsObject() {
		return m.Raw.setting("params", m.Params, Value(nil).With(value, name))
	}
	return m.Params.setting(name, m.Field(name), value)
}

// Edited returns a copy of the message with the edits made.
func (m *Message) Edited(edits ...Edit) *Message { return mustParse(m.Raw.Edited(edits...)) }

// WithID returns a copy of a request or a response under another id.
func (m *Message) WithID(id Value) *Message { return m.Edited(m.SettingID(id)) }

// SettingID returns the edit of Raw that sets the id.
func (m *Message) SettingID(id Value) Edit { return m.Raw.setting("id", m.ID, id) }

// Clone returns a copy that no longer refers to the parsed bytes.
func (m *Message) Clone() *Message { return mustParse(bytes.Clone(m.Raw)) }

// NewRequest returns a request. Like every message, it gets its real id when it is sent.
func NewRequest(method string, params Value) *Message {
	return mustParse(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":0,"method":%s%s}`, Quote(method), paramsMember(params)))
}

// NewNotification returns a notification.
func NewNotification(method string, params Value) *Message {
	return mustParse(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":%s%s}`, Quote(method), paramsMember(params)))
}

// NewResult returns a successful response, with these edits of the result.
func NewResult(result Value, edits ...Edit) *Message {
	pieces := append([][]byte{[]byte(`{"jsonrpc":"2.0","id":0,"result":`)}, result.Pieces(edits...)...)
	return mustParse(bytes.Join(append(pieces, []byte("}")), nil))
}

// NewError returns a failed response, with a null id. Data may be nil.
func NewError(code int, message string, data Value) *Message {
	body := Value(fmt.Appendf(nil, `{"code":%d,"message":%s}`, code, Quote(message)))
	if data != nil {
		body = body.With(data, "data")
	}
	return mustParse(fmt.Appendf(nil, `{"jsonrpc":"2.0","id":null,"error":%s}`, body))
}

func paramsMember(params Value) string {
	if params == nil {
		return ""
	}
	return `,"params":` + string(params)
}

// mustParse is for messages put together from valid values.
func mustParse(data []byte) *Message {
	m, err := Parse(data)
	if err != nil {
		panic("jsonrpc: built a message that is " + err.Error())
	}
	return m
}

package oauth

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A document is an authorization server's reply. Servers get the types of fields wrong, so each
// field is read for what is usable in it, and one bad field spoils no other.
type document struct {
	fields  map[string]any
	dropped []string // the fields that held something unusable
}

// parseDocument reads a JSON object whatever its label, or the form that some token endpoints send.
func parseDocument(body []byte) (d *document, ok bool) {
	d = &document{}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.UseNumber()
	if decoder.Decode(&d.fields) == nil && d.fields != nil {
		return d, true
	}
	form, err := url.ParseQuery(string(bytes.TrimSpace(body)))
	if err != nil || !form.Has("access_token") && !form.Has("error") {
		return &document{}, false
	}
	d.fields = map[string]any{}
	for name := range form {
		d.fields[name] = form.Get(name)
	}
	return d, true
}

func (d *document) drop(name string) {
	if !slices.Contains(d.dropped, name) {
		d.dropped = append(d.dropped, name)
	}
}

// values returns a field's value, or those of a list, as text.
func (d *document) values(name string) (values []string) {
	items, isList := d.fields[name].([]any)
	if !isList {
		items = []any{d.fields[name]}
	}
	for _, item := range items {
		switch value := item.(type) {
		case nil:
		case string:
			values = append(values, value)
		case json.Number:
			values = append(values, value.String())
		default:
			d.drop(name)
		}
	}
	return values
}

func (d *document) text(name string) string {
	switch values := d.values(name); {
	case len(values) == 1:
		return values[0]
	case len(values) > 1:
		d.drop(name)
	}
	return ""
}

// words reads a list, or a text with spaces between its items.
func (d *document) words(name string) []string {
	return strings.Fields(strings.Join(d.values(name), " "))
}

func (d *document) flag(name string) bool {
	if value, ok := d.fields[name].(bool); ok {
		return value
	}
	written := d.text(name)
	value, err := strconv.ParseBool(written)
	if written != "" && err != nil {
		d.drop(name)
	}
	return value
}

// seconds is 0 for a field that holds no positive number.
func (d *document) seconds(name string) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60
	if number, _ := strconv.ParseFloat(d.text(name), 64); number > 0 {
		return time.Duration(min(number, century) * float64(time.Second))
	}
	return 0
}

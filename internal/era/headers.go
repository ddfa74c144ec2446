package era

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
	"github.com/mcp-tether/mcp-tether/internal/text"
)

const (
	annotation                 = "x-mcp-header"
	base64Prefix, base64Suffix = "=?base64?", "?="
	// maxSchemaDepth bounds the search for annotations, which reads a schema once per level.
	maxSchemaDepth = 128
	maxHeaders     = 256 // of one tool: more than servers accept in a request
)

// A ParamHeader mirrors one argument of a tool into a header.
type ParamHeader struct {
	Name string   // the whole header name
	Path []string // within the arguments
}

// SetHeaders adds what a modern request must repeat of its body
// (2026-07-28, basic/transports/streamable-http, "Request Metadata").
func SetHeaders(header http.Header, request *jsonrpc.Message, params []ParamHeader) {
	header["Mcp-Method"] = []string{headerValue(request.Method)}
	var name jsonrpc.Value
	switch request.Method {
	case jsonrpc.CallTool, jsonrpc.GetPrompt:
		name = request.Field("name")
	case jsonrpc.ReadResource:
		name = request.Field("uri")
	case jsonrpc.GetTask, jsonrpc.UpdateTask, jsonrpc.CancelTask:
		name = request.Field("taskId")
	}
	if name.IsString() {
		header["Mcp-Name"] = []string{headerValue(name.Text())}
	}
	for _, param := range params {
		switch value := request.Field("arguments").Get(param.Path...); {
		case value.IsString():
			header.Set(param.Name, headerValue(value.Text()))
		case value.IsNumber():
			number, _ := value.Float()
			header.Set(param.Name, strconv.FormatFloat(number, 'f', -1, 64))
		case value.IsSet() && !value.IsObject() && !value.IsArray():
			header.Set(param.Name, string(value))
		}
	}
}

func headerValue(s string) string {
	plain := !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) && strings.TrimSpace(s) == s
	if plain && (!strings.HasPrefix(s, base64Prefix) || !strings.HasSuffix(s, base64Suffix)) {
		return s
	}
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(s)) + base64Suffix
}

// ParamHeaders returns the headers that a tool's input schema asks for. An error means that the
// tool must not be used.
func ParamHeaders(schema jsonrpc.Value) ([]ParamHeader, error) {
	var found []ParamHeader
	err := findHeaders(schema, []string{}, 0, &found)
	return found, err
}

// MayHaveHeaders is a quick look at a tool or a schema. If it says no, ParamHeaders finds nothing.
func MayHaveHeaders(definition jsonrpc.Value) bool { return definition.Mentions(annotation) }

// findHeaders searches a schema. Path is nil where arguments cannot be reached by properties alone.
func findHeaders(schema jsonrpc.Value, path []string, depth int, found *[]ParamHeader) error {
	if !MayHaveHeaders(schema) {
		return nil
	}
	if depth > maxSchemaDepth {
		return errors.New("its schema is nested too deeply to check for " + annotation)
	}
	for key, value := range schema.Members() {
		var err error
		switch keyword := key.Text(); keyword {
		case annotation:
			err = addHeader(value, schema.Get("type"), path, found)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions": // their keys are names
			for name, property := range value.Members() {
				var deeper []string
				if keyword == "properties" && path != nil {
					deeper = append(slices.Clone(path), name.Text())
				}
				if err = findHeaders(property, deeper, depth+1, found); err != nil {
					break
				}
			}
		case "default", "const", "enum", "examples": // data, not schemas
		default:
			err = findHeaders(value, nil, depth+1, found)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addHeader(name, types jsonrpc.Value, path []string, found *[]ParamHeader) error {
	header := ParamHeader{Name: "Mcp-Param-" + name.Text(), Path: path}
	switch {
	case len(path) == 0:
		return errors.New(annotation + " is not on a property that is reached through properties alone")
	case !text.IsToken(name.Text()):
		return fmt.Errorf("%s %.40q is not a header name", annotation, name.Text())
	case !isPrimitive(types):
		return fmt.Errorf("%s %.40q is not on a string, an integer or a boolean", annotation, name.Text())
	case len(*found) == maxHeaders:
		return fmt.Errorf("%s is used more than %d times", annotation, maxHeaders)
	case slices.ContainsFunc(*found, func(other ParamHeader) bool { return strings.EqualFold(other.Name, header.Name) }):
		return fmt.Errorf("%s %.40q is used twice", annotation, name.Text())
	}
	*found = append(*found, header)
	return nil
}

func isPrimitive(types jsonrpc.Value) bool {
	if !types.IsArray() {
		return types.Is("string") || types.Is("integer") || types.Is("boolean")
	}
	primitive := false
	for _, name := range types.Members() {
		if name.Is("null") { // a null argument just leaves the header out
			continue
		}
		if primitive = name.IsString() && isPrimitive(name); !primitive {
			break
		}
	}
	return primitive
}

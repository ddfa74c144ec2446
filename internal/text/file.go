package text

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mcp-tether/mcp-tether/internal/atomicfile"
)

// MaxFileSize bounds a small file that a person wrote, such as a key or a list of headers.
const MaxFileSize = 1 << 20

// Decode reads UTF-8, or UTF-16 with a byte order mark, as UTF-8.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// DecodeUnrepaired is Decode for a caller that refuses invalid UTF-8, which Decode would replace.
func DecodeUnrepaired(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read returns up to MaxFileSize of decoded text.
func Read(r io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(Decode(r), MaxFileSize+1))
	if len(content) > MaxFileSize {
		return "", fmt.Errorf("larger than the limit of %d MiB", MaxFileSize>>20)
	}
	return string(content), err
}

// ReadFile is Read for a file. Its errors name the path, unless that may be a secret.
func ReadFile(path string) (string, error) {
	file, err := atomicfile.OpenFile(path, os.O_RDONLY)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && MayBeSecret(path) {
		return "", fmt.Errorf("the value must be a file's path, and is not shown since it looks like a secret: %w", failure.Err)
	}
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := Read(file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return content, nil
}

// DecodeJSON reads JSON that may have comments and trailing commas. Its errors may quote content.
func DecodeJSON(content string, into any) error {
	standard, err := hujson.Standardize([]byte(content + "\n"))
	if err != nil {
		return err
	}
	return json.Unmarshal(standard, into)
}

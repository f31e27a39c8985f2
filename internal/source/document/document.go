// Package document cuts a file, as people really save it, into JSON objects that
// know where they came from, and decodes them with errors that name the place.
package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
)

// Object is one object of a file. Lists are already opened.
type Object struct {
	// APIVersion and Kind come from the enclosing typed list if the object has
	// none, and are empty if that has none either.
	APIVersion, Kind string
	// JSON keeps the line breaks of its source, even if that was YAML.
	JSON []byte
	// Line is where the object starts.
	Line int
}

// Error is a fault at one line of a file.
type Error struct {
	Line  int
	Cause error
}

// Error gives the line and the cause.
func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }

// Unwrap gives the cause.
func (e *Error) Unwrap() error { return e.Cause }

func errorAt(line int, format string, args ...any) error {
	return &Error{Line: line, Cause: fmt.Errorf(format, args...)}
}

// ErrEmpty says that a file holds nothing but white space and comments.
var ErrEmpty = errors.New("holds no document")

var jsonOpening = regexp.MustCompile(`^\s*(\[\s*)*(\{\s*["}]|\])`)

// Split returns the objects of a YAML or JSON file in their order. Kinds named
// by keepWhole are not opened, although they are lists. It calls advance,
// perhaps concurrently, with the number of bytes that it has just got through.
func Split(ctx context.Context, data []byte, keepWhole func(kind string) bool, advance func(bytes int)) ([]Object, error) {
	text, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	if !jsonOpening.Match(text[:min(len(text), sniffLength)]) {
		return splitYAML(ctx, text, keepWhole, advance)
	}
	objects, err := scanJSON(text, 1, keepWhole)
	if err == nil {
		advance(len(text))
		return objects, nil
	}
	// JSON with "---" lines or comments between its objects is YAML. Other broken
	// JSON is not tried as YAML, which would read a missing comma as part of a key.
	if bytes.Contains(text, []byte("\n---")) || bytes.Contains(text, []byte("\n#")) {
		return splitYAML(ctx, text, keepWhole, advance)
	}
	return nil, err
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

package files

import (
	"bytes"
	"context"
	"errors"
	"regexp"

	"github.com/tandem/tandem/internal/source/kinds"
)

// errEmpty says that a file holds nothing but white space and comments.
var errEmpty = errors.New("holds no document")

var jsonOpening = regexp.MustCompile(`^\s*(\[\s*)*(\{\s*["}]|\])`)

// split returns the objects of a YAML or JSON file in their order. Kinds named
// by keepWhole are not opened, although they are lists. It calls advance,
// perhaps concurrently, with the number of bytes that it has just got through.
func split(ctx context.Context, text []byte, keepWhole func(kind string) bool, advance func(bytes int)) ([]kinds.Document, error) {
	if !jsonOpening.Match(text[:min(len(text), headLength)]) {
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

package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/words"
)

// piece is YAML that parses by itself.
type piece struct {
	text []byte
	line int
}

// yamlReader parses one file in small pieces on every core, because the parser
// is slow and its tree takes many times the room of the text.
type yamlReader struct {
	keepWhole func(kind string) bool
	advance   func(bytes int)
	budget    *expansionBudget
}

func splitYAML(ctx context.Context, text []byte, keepWhole func(string) bool, advance func(int)) ([]kinds.Document, error) {
	reader := yamlReader{keepWhole: keepWhole, advance: advance, budget: newExpansionBudget(len(text))}
	documents := cutDocuments(text)
	found, err := mapParallel(ctx, documents, func(document piece) ([]kinds.Document, error) { return reader.document(ctx, document) })
	if err != nil {
		return nil, err
	}
	if !reader.budget.used() {
		return nil, errEmpty
	}
	return slices.Concat(found...), nil
}

func (r *yamlReader) document(ctx context.Context, document piece) ([]kinds.Document, error) {
	pieces := cutList(document)
	if pieces == nil {
		return r.parse(document)
	}
	found, err := mapParallel(ctx, pieces, r.parse)
	// An alias may refer to an anchor in an earlier item, which only the whole document shows.
	if err != nil && strings.Contains(err.Error(), "unknown anchor") {
		return r.parse(document)
	}
	return slices.Concat(found...), err
}

func (r *yamlReader) parse(p piece) ([]kinds.Document, error) {
	var objects []kinds.Document
	decoder := yaml.NewDecoder(bytes.NewReader(p.text))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			r.advance(len(p.text))
			return objects, nil
		} else if err != nil {
			return nil, locateYAMLError(err, p)
		}
		if len(root.Content) == 0 || root.Content[0].ShortTag() == nullTag {
			continue
		}
		writer := jsonWriter{budget: r.budget, firstLine: p.line, line: 1}
		if err := writer.write(root.Content[0], 0); err != nil {
			return nil, err
		}
		found, err := scanJSON(writer.out, p.line, r.keepWhole)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
}

var yamlErrorText = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// locateYAMLError counts the parser's line from the start of the file.
func locateYAMLError(err error, p piece) error {
	line, cause := p.line, err.Error()
	if parts := yamlErrorText.FindStringSubmatch(cause); parts != nil {
		cause = parts[2]
		if within, err := strconv.Atoi(parts[1]); err == nil {
			line += within - 1
		}
	}
	switch {
	case bytes.Contains(p.text, []byte("{{")):
		cause += templateHint
	case words.Damaged(string(p.text)):
		cause += "; part of the file " + words.ErrNotUTF8.Error()
	case bytes.Contains(p.text, []byte("\n\t")):
		cause += "; indent with spaces, not tabs"
	case bytes.Contains(p.text, []byte("\n\u00a0")):
		cause += "; indent with plain spaces, not no-break spaces"
	}
	return kinds.ErrorAt(line, "invalid YAML: %s", cause)
}

const templateHint = "; if this is a template, render it first"

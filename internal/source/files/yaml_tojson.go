package files

import (
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/tandem/tandem/internal/source/kinds"
)

const (
	// maxDepth bounds the nesting of YAML, and so stops an alias that contains itself.
	maxDepth = 1000
	// Aliases may make a file expansionFactor times as large, plus expansionAllowance.
	expansionFactor    = 100
	expansionAllowance = 16 << 20
	largestExpansion   = 4 << 30
	// nodeCost charges for a node apart from its text, so that empty ones are not free.
	nodeCost = 4

	nullTag = "!!null"
)

// expansionBudget counts what a file's YAML becomes once aliases are followed.
type expansionBudget struct {
	limit int64
	spent atomic.Int64
}

func newExpansionBudget(fileSize int) *expansionBudget {
	return &expansionBudget{limit: min(expansionAllowance+expansionFactor*int64(fileSize), largestExpansion)}
}

func (b *expansionBudget) spend(node *yaml.Node) bool {
	return b.spent.Add(int64(len(node.Value))+nodeCost) <= b.limit
}

func (b *expansionBudget) used() bool { return b.spent.Load() > 0 }

// jsonWriter turns a YAML tree into JSON with each key on the line it had, so
// that one decoder finds the lines of faults in both.
type jsonWriter struct {
	out    []byte
	budget *expansionBudget
	// firstLine is the piece's line in the file; line counts within the piece.
	firstLine, line int
}

func (w *jsonWriter) fault(node *yaml.Node, format string, args ...any) error {
	return kinds.ErrorAt(w.firstLine+node.Line-1, format, args...)
}

func (w *jsonWriter) moveTo(node *yaml.Node) {
	for ; w.line < node.Line; w.line++ {
		w.out = append(w.out, '\n')
	}
}

func (w *jsonWriter) visit(node *yaml.Node, depth int) error {
	if depth > maxDepth {
		return w.fault(node, "nesting, or an alias that contains itself, goes beyond the limit of %d levels", maxDepth)
	}
	if !w.budget.spend(node) {
		return w.fault(node, "aliases expand beyond the limit of %d times the file's size", expansionFactor)
	}
	return nil
}

func (w *jsonWriter) write(node *yaml.Node, depth int) error {
	if err := w.visit(node, depth); err != nil {
		return err
	}
	w.moveTo(node)
	switch node.Kind {
	case yaml.AliasNode:
		return w.write(node.Alias, depth+1)
	case yaml.MappingNode:
		return w.mapping(node, depth)
	case yaml.SequenceNode:
		return w.sequence(node, depth)
	}
	w.scalar(node)
	return nil
}

func (w *jsonWriter) sequence(node *yaml.Node, depth int) error {
	w.out = append(w.out, '[')
	for i, item := range node.Content {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if err := w.write(item, depth+1); err != nil {
			return err
		}
	}
	w.out = append(w.out, ']')
	return nil
}

func (w *jsonWriter) mapping(node *yaml.Node, depth int) error {
	entries, err := w.entries(node, depth)
	if err != nil {
		return err
	}
	w.out = append(w.out, '{')
	for i, entry := range entries {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		w.moveTo(entry.key)
		w.quote(entry.key.Value)
		w.out = append(w.out, ':')
		if err := w.write(entry.value, depth+1); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	return nil
}

// scalar keeps a number's spelling. One that JSON cannot spell, such as 0644,
// becomes text, and the field that receives it decides what it means.
func (w *jsonWriter) scalar(node *yaml.Node) {
	switch tag := node.ShortTag(); {
	case tag == nullTag:
		w.out = append(w.out, "null"...)
	case tag == "!!bool" && (node.Value == "true" || node.Value == "false"),
		(tag == "!!int" || tag == "!!float") && isJSONNumber(node.Value):
		w.out = append(w.out, node.Value...)
	default:
		w.quote(node.Value)
	}
}

func isJSONNumber(text string) bool {
	value := jsontext.Value(text)
	return value.Kind() == '0' && value.IsValid() && !strings.ContainsAny(text, " \t\r\n")
}

func (w *jsonWriter) quote(text string) {
	// The only error is invalid UTF-8, which has then been replaced.
	w.out, _ = jsontext.AppendQuote(w.out, text)
}

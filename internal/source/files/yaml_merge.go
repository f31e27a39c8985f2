package files

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tandem/tandem/internal/words"
)

type entry struct{ key, value *yaml.Node }

// entries returns a mapping's own entries, then those that its "<<" keys bring
// in and it does not override. A key that is repeated with the same plain value
// counts once, as charts often repeat a label; Decode refuses other repeats.
func (w *jsonWriter) entries(mapping *yaml.Node, depth int) ([]entry, error) {
	entries := make([]entry, 0, len(mapping.Content)/2)
	seen := map[string]*yaml.Node{}
	var merged []*yaml.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := followAlias(mapping.Content[i]), mapping.Content[i+1]
		if err := w.checkKey(key, depth); err != nil {
			return nil, err
		}
		if key.Value == "<<" && key.ShortTag() == "!!merge" {
			merged = append(merged, mergeSources(value)...)
		} else if !sameScalar(seen[key.Value], value) {
			seen[key.Value] = value
			entries = append(entries, entry{key, value})
		}
	}
	for _, source := range merged {
		inherited, err := w.inherited(source, depth+1)
		if err != nil {
			return nil, err
		}
		for _, e := range inherited {
			if seen[e.key.Value] == nil {
				seen[e.key.Value] = e.value
				entries = append(entries, e)
			}
		}
	}
	return entries, nil
}

func (w *jsonWriter) inherited(source *yaml.Node, depth int) ([]entry, error) {
	if err := w.visit(source, depth); err != nil {
		return nil, err
	}
	mapping := followAlias(source)
	if mapping.Kind != yaml.MappingNode {
		return nil, w.fault(source, `invalid YAML: "<<" merges only mappings`)
	}
	return w.entries(mapping, depth)
}

func (w *jsonWriter) checkKey(key *yaml.Node, depth int) error {
	switch {
	case key.Kind != yaml.ScalarNode:
		return w.fault(key, "invalid YAML: a key is not plain text%s", templateHint)
	case strings.HasPrefix(key.Value, "\u00a0"):
		return w.fault(key, "invalid YAML: the line is indented with no-break spaces; use plain ones")
	case strings.HasPrefix(key.Value, "\uFFFD"):
		return w.fault(key, "the key %q %w", key.Value, words.ErrNotUTF8)
	}
	return w.visit(key, depth)
}

func mergeSources(value *yaml.Node) []*yaml.Node {
	if list := followAlias(value); list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return []*yaml.Node{value}
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func sameScalar(earlier, later *yaml.Node) bool {
	return earlier != nil && earlier.Kind == yaml.ScalarNode && later.Kind == yaml.ScalarNode && earlier.Value == later.Value
}

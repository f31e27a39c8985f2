package report

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"go.yaml.in/yaml/v3"
)

// marshal writes a nil list as [], which encoding/json cannot, and otherwise follows it.
func marshal[R Report](report R, options ...json.Options) ([]byte, error) {
	out, err := json.Marshal(report, append(options,
		json.Deterministic(true), jsonv1.OmitEmptyWithLegacySemantics(true), jsontext.AllowInvalidUTF8(true))...)
	if err != nil {
		return nil, fmt.Errorf("encoding the report: %w", err)
	}
	return out, nil
}

func encodeJSON[R Report](report R) ([]byte, error) {
	out, err := marshal(report, jsontext.WithIndent("  "))
	if err != nil {
		return nil, err
	}
	return append(escapeUnsafe(out, jsonEscape), '\n'), nil
}

func encodeYAML[R Report](report R) ([]byte, error) {
	data, err := marshal(report)
	if err != nil {
		return nil, err
	}
	// JSON is YAML, and a tree keeps the order of its fields.
	var root yaml.Node
	if err := yaml.Unmarshal(escapeUnsafe(data, yamlEscape), &root); err != nil {
		return nil, fmt.Errorf("encoding the report: %w", err)
	}
	unquote(&root)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := errors.Join(encoder.Encode(&root), encoder.Close()); err != nil {
		return nil, fmt.Errorf("encoding the report: %w", err)
	}
	return escapeUnsafe(out.Bytes(), yamlEscape), nil
}

// yaml11Scalar matches what the YAML 1.1 readers, Kubernetes' among them, take for something other than text.
var yaml11Scalar = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|=|<<|[-+]?[0-9][0-9_]*(:[0-9.]+)+)$`)

// unquote leaves the style to the encoder, except where the quotes are needed.
func unquote(node *yaml.Node) {
	if !yaml11Scalar.MatchString(node.Value) && !strings.ContainsFunc(node.Value, isUnsafe) {
		node.Style = 0
	}
	for _, child := range node.Content {
		unquote(child)
	}
}

// escapeUnsafe escapes the unsafe characters that an encoder lets through. They
// occur only between double quotes, where the escape reads back as the same text.
func escapeUnsafe(encoded []byte, escape func([]byte, rune) []byte) []byte {
	out := make([]byte, 0, len(encoded)+1)
	for {
		at := bytes.IndexFunc(encoded, func(r rune) bool { return r != '\n' && isUnsafe(r) })
		if at < 0 {
			return append(out, encoded...)
		}
		r, size := utf8.DecodeRune(encoded[at:])
		out = escape(append(out, encoded[:at]...), r)
		encoded = encoded[at+size:]
	}
}

func jsonEscape(out []byte, r rune) []byte {
	for _, unit := range utf16.AppendRune(nil, r) {
		out = fmt.Appendf(out, `\u%04x`, unit)
	}
	return out
}

func yamlEscape(out []byte, r rune) []byte { return fmt.Appendf(out, `\U%08x`, r) }

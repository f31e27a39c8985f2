package files

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tandem/tandem/internal/source/kinds"
)

// scanner finds the objects in JSON in one pass, without decoding them.
type scanner struct {
	text      []byte
	decoder   *jsontext.Decoder
	keepWhole func(kind string) bool
	objects   []kinds.Document
	// line is the line at offset. Both only advance.
	line, offset int
}

func scanJSON(text []byte, firstLine int, keepWhole func(kind string) bool) ([]kinds.Document, error) {
	s := scanner{
		text: text, line: firstLine, keepWhole: keepWhole,
		// Decode refuses duplicates, in the kinds that matter.
		decoder: jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)),
	}
	for {
		err := s.value()
		var syntax *jsontext.SyntacticError
		switch {
		case err == nil:
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, kinds.ErrorAt(s.lineAt(len(text)), "the JSON ends in the middle of a value; was the file cut short?")
		case errors.As(err, &syntax):
			return nil, kinds.ErrorAt(s.lineAt(int(syntax.ByteOffset)), "invalid JSON: %w", syntax.Err)
		case errors.Is(err, io.EOF):
			return s.objects, nil
		default:
			return nil, err
		}
	}
}

func (s *scanner) lineAt(offset int) int {
	offset = min(max(offset, s.offset), len(s.text))
	s.line += countLines(s.text[s.offset:offset])
	s.offset = offset
	return s.line
}

func (s *scanner) position() int { return int(s.decoder.InputOffset()) }

func (s *scanner) value() error {
	switch s.decoder.PeekKind() {
	case '{':
		return s.object()
	case '[':
		return s.array()
	}
	scalar, err := s.decoder.ReadValue()
	if err == nil && scalar.Kind() != 'n' {
		end := s.position()
		s.objects = append(s.objects, kinds.Document{JSON: s.text[end-len(scalar) : end], Line: s.lineAt(end)})
	}
	return err
}

func (s *scanner) array() error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	for s.decoder.PeekKind() != ']' {
		if err := s.value(); err != nil {
			return err
		}
	}
	_, err := s.decoder.ReadToken()
	return err
}

// object collects items before it knows whether they are a list's, because
// kubectl prints the kind after them.
func (s *scanner) object() error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return err
	}
	start, firstItem := s.position()-1, len(s.objects)
	object := kinds.Document{Line: s.lineAt(start)}
	items, err := s.members(&object)
	if err != nil {
		return err
	}
	itemKind, isList := strings.CutSuffix(object.Kind, "List")
	// A custom kind may be called IPAllowList.
	if !isList || itemKind != "" && items == noItems || s.keepWhole(object.Kind) {
		object.JSON = s.text[start:s.position()]
		s.objects = append(s.objects[:firstItem], object)
		return nil
	}
	if items != '[' && items != 'n' && items != noItems {
		return kinds.ErrorAt(object.Line, "the items of this List are not a list")
	}
	if itemKind != "" {
		inheritType(s.objects[firstItem:], object.APIVersion, itemKind)
	}
	return nil
}

const noItems jsontext.Kind = 0

// members reads to the object's end, and returns the JSON kind of its items.
func (s *scanner) members(object *kinds.Document) (jsontext.Kind, error) {
	items := noItems
	for s.decoder.PeekKind() != '}' {
		name, err := s.decoder.ReadValue()
		if err != nil {
			return items, err
		}
		switch string(name) {
		case `"kind"`:
			err = s.typeName(&object.Kind, "kind")
		case `"apiVersion"`:
			err = s.typeName(&object.APIVersion, "apiVersion")
		case `"items"`:
			if items = s.decoder.PeekKind(); items == '[' {
				err = s.array()
				break
			}
			fallthrough
		default:
			_, err = s.decoder.ReadValue()
		}
		if err != nil {
			return items, err
		}
	}
	_, err := s.decoder.ReadToken()
	return items, err
}

func (s *scanner) typeName(into *string, field string) error {
	if *into != "" {
		return kinds.ErrorAt(s.lineAt(s.position()), "%s is given twice; is a \"---\" line missing between two objects?", field)
	}
	if s.decoder.PeekKind() != '"' {
		return s.decoder.SkipValue()
	}
	token, err := s.decoder.ReadToken()
	if err == nil {
		*into = token.String()
	}
	return err
}

func inheritType(items []kinds.Document, apiVersion, kind string) {
	for i := range items {
		if items[i].Kind == "" {
			items[i].Kind = kind
		}
		if items[i].APIVersion == "" {
			items[i].APIVersion = apiVersion
		}
	}
}

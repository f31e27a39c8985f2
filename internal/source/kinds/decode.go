package kinds

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/internal/words"
)

// Document is one object of a file. Lists are already opened.
type Document struct {
	// APIVersion and Kind come from the enclosing typed list if the object has
	// none, and are empty if that has none either.
	APIVersion, Kind string
	// JSON keeps the line breaks of its source, even if that was YAML.
	JSON []byte
	// Line is where the object starts.
	Line int
}

// LineError is a fault at one line of a file.
type LineError struct {
	Line  int
	Cause error
}

// Error gives the line and the cause.
func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }

// Unwrap gives the cause.
func (e *LineError) Unwrap() error { return e.Cause }

// ErrorAt returns a *LineError.
func ErrorAt(line int, format string, args ...any) error {
	return &LineError{Line: line, Cause: fmt.Errorf(format, args...)}
}

// Strictness says what becomes of fields that the target type lacks.
type Strictness bool

// Kubernetes kinds may be newer than Tandem; its own kinds may not.
const (
	IgnoreUnknownFields Strictness = false
	RejectUnknownFields Strictness = true
)

// Decoder decodes Documents. It is safe for concurrent use.
type Decoder struct {
	exact, lenient json.Options
}

// NewDecoder returns a Decoder.
func NewDecoder() *Decoder {
	quantities := json.UnmarshalFromFunc(decodeQuantity)
	scalars := json.UnmarshalFromFunc(decodeScalarLeniently)
	durations := jsonv1.FormatDurationAsNano(true)
	return &Decoder{
		exact:   json.JoinOptions(durations, json.WithUnmarshalers(quantities)),
		lenient: json.JoinOptions(durations, json.WithUnmarshalers(json.JoinUnmarshalers(quantities, scalars))),
	}
}

// Decode fills the value that into points to. Its error is an *LineError.
func (d *Decoder) Decode(object Document, into any, strictness Strictness) error {
	unknown := json.RejectUnknownMembers(bool(strictness))
	if json.Unmarshal(object.JSON, into, d.exact, unknown) == nil {
		return nil
	}
	reflect.ValueOf(into).Elem().SetZero()
	if err := json.Unmarshal(object.JSON, into, d.lenient, unknown); err != nil {
		return object.explain(err)
	}
	return nil
}

func decodeQuantity(decoder *jsontext.Decoder, quantity *resource.Quantity) error {
	kind := decoder.PeekKind()
	if kind != '"' && kind != '0' && kind != 'n' {
		return errors.New("must be a quantity, such as 500m or 2Gi")
	}
	token, err := decoder.ReadToken()
	if err != nil || kind == 'n' {
		return err
	}
	*quantity, err = words.ParseQuantity(token.String())
	return err
}

func (o Document) explain(err error) error {
	var semantic *json.SemanticError
	var syntax *jsontext.SyntacticError
	switch {
	case errors.As(err, &syntax) && errors.Is(err, jsontext.ErrDuplicateName):
		return ErrorAt(o.lineAt(syntax.ByteOffset), "%s is given twice", fieldPath(syntax.JSONPointer))
	case errors.As(err, &semantic):
		return ErrorAt(o.lineAt(semantic.ByteOffset), "%s: %s", fieldPath(semantic.JSONPointer), causeOf(semantic))
	}
	return &LineError{Line: o.Line, Cause: err}
}

func causeOf(err *json.SemanticError) string {
	switch {
	case errors.Is(err.Err, json.ErrUnknownName):
		return "unknown field"
	case err.Err != nil:
		return err.Err.Error()
	case err.GoType == nil:
		return "has the wrong type"
	}
	return "must be " + describeType(err.GoType)
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a mapping"
	}
	return "a number"
}

// fieldPath spells a JSON pointer as Kubernetes does: spec.containers[0].name.
func fieldPath(pointer jsontext.Pointer) string {
	var path strings.Builder
	for step := range pointer.Tokens() {
		if _, err := strconv.Atoi(step); err == nil {
			path.WriteString("[" + step + "]")
		} else {
			path.WriteString("." + Printable(step))
		}
	}
	if path.Len() == 0 {
		return "the document"
	}
	return strings.TrimPrefix(path.String(), ".")
}

// Printable quotes text that a terminal would not show as it is.
func Printable(text string) string {
	if quoted := strconv.Quote(text); len(quoted) != len(text)+2 {
		return quoted
	}
	return text
}

func (o Document) lineAt(offset int64) int {
	return o.Line + bytes.Count(o.JSON[:min(max(int(offset), 0), len(o.JSON))], []byte{'\n'})
}

// LineOf returns the line of a field, given as spec.containers[0].name, or of
// the nearest enclosing field that the object has.
func (o Document) LineOf(path string) int {
	dotted := strings.NewReplacer("[", ".", "]", "")
	want := dotted.Replace(path) + "."
	decoder := jsontext.NewDecoder(bytes.NewBuffer(o.JSON), jsontext.AllowDuplicateNames(true))
	var longest int
	var offset int64
	for {
		if _, err := decoder.ReadToken(); err != nil {
			return o.lineAt(offset)
		}
		if decoder.StackDepth() > strings.Count(want, ".") {
			continue
		}
		if at := dotted.Replace(fieldPath(decoder.StackPointer())) + "."; len(at) > longest && strings.HasPrefix(want, at) {
			longest, offset = len(at), decoder.InputOffset()
		}
	}
}

// Name returns the object's NAMESPACE/NAME or NAME, as far as they can be read.
func (o Document) Name() string {
	var header struct {
		Metadata struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
	}
	// A broken object is named by what was read before the fault.
	_ = json.Unmarshal(o.JSON, &header, jsontext.AllowDuplicateNames(true))
	if meta := header.Metadata; meta.Namespace != "" && meta.Name != "" {
		return Printable(meta.Namespace + "/" + meta.Name)
	}
	return Printable(header.Metadata.Name)
}

package files

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/internal/words"
)

// item is one decoded object. At most one of object, group, metrics and skipped is set.
type item struct {
	kind    *kinds.Kind
	object  metav1.Object
	group   *Group
	metrics *metrics.Objects
	skipped *plan.SkippedKind
	// unknown warns of a skipped kind that cannot exist.
	unknown *plan.Finding

	// handWritten objects have never been stored by an API server.
	handWritten bool
	// nameless objects gave only a generateName.
	nameless bool
	observed time.Time
	warning  string
	// order is the item's place among those of its kind.
	order int
}

// origin is the file that an object is in.
type origin struct {
	file     string
	snapshot *Header
}

type decoder struct {
	codec *kinds.Codec
	all   []*kinds.Kind
	// kinds are keyed in lower case, to tell a misspelt kind from a foreign one.
	kinds map[string]*kinds.Kind
	base  base
}

func newDecoder(live *cluster.State) *decoder {
	d := &decoder{codec: kinds.NewCodec(), all: kinds.All(), kinds: map[string]*kinds.Kind{}, base: base{live, map[string][]metav1.Object{}}}
	for _, kind := range d.all {
		d.kinds[strings.ToLower(kind.Name)] = kind
		if live != nil {
			d.base.objects[kind.Name] = kind.Of(live)
		}
	}
	return d
}

func (d *decoder) decode(source kinds.Document, from origin) (item, error) {
	decoded, err := d.decodeKind(source, from)
	if err == nil {
		return decoded, nil
	}
	line := source.Line
	if located, ok := errors.AsType[*kinds.LineError](err); ok {
		line, err = located.Line, located.Cause
	} else if path := faultyField(err); path != "" {
		line = source.LineOf(path)
	}
	if words.Damaged(err.Error()) && !errors.Is(err, words.ErrNotUTF8) {
		err = fmt.Errorf("%w; part of the file %w", err, words.ErrNotUTF8)
	}
	return item{}, fmt.Errorf("%s: %w", place(source, from, line), err)
}

func place(source kinds.Document, from origin, line int) string {
	at := fmt.Sprintf("%s: line %d", from.file, line)
	if object := strings.TrimSpace(kinds.Printable(source.Kind) + " " + source.Name()); object != "" {
		at += ": " + object
	}
	return at
}

// faultyField returns the path of the first field that a validation error names.
func faultyField(err error) string {
	if all, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		err = all.Errors()[0]
	}
	if fault, ok := errors.AsType[*field.Error](err); ok {
		return fault.Field
	}
	return ""
}

func (d *decoder) decodeKind(source kinds.Document, from origin) (item, error) {
	kind := d.kinds[strings.ToLower(source.Kind)]
	group, _, _ := strings.Cut(source.APIVersion, "/")
	switch {
	case source.JSON[0] != '{':
		return item{}, fmt.Errorf("expected a Kubernetes object, but found %.60s", kinds.Printable(strings.Trim(string(source.JSON), `"`)))
	case source.Kind == "":
		return item{}, errors.New("the object has no kind")
	case kind != nil && kind.Name == source.Kind && slices.Contains(kind.Versions, source.APIVersion):
		return d.decodeObject(kind, source, from)
	case isMetric(source):
		return d.decodeMetrics(source)
	case source.APIVersion == declared.APIVersion && source.Kind == declared.Kind:
		return d.decodeGroup(source, from)
	case isHeader(source), source.APIVersion == declared.APIVersion && isReport(source.Kind):
		return item{}, nil
	case kind != nil && !isForeign(group, kind.Versions[0]):
		return item{}, wrongType(source, kind.Versions[0], kind.Name)
	case strings.EqualFold(source.Kind, declared.Kind) && !isForeign(group, declared.APIVersion):
		return item{}, wrongType(source, declared.APIVersion, declared.Kind)
	case strings.HasPrefix(declared.APIVersion, group+"/"):
		return item{}, errors.New("unknown kind; Tandem reads NodeGroup, WorkloadAutoscaler and Snapshot of " + declared.APIVersion)
	}
	return d.skip(source, from), nil
}

// isReport marks Tandem's own output, which is often saved beside its input.
func isReport(kind string) bool {
	return slices.Contains([]string{"Plan", "CapacityReport", "ReplayReport", "Explanation", "SavingsReport", "DiffReport"}, kind)
}

// isForeign reports whether a group can be that of somebody's custom resource,
// which may have any kind's name. Such a group has a dot.
func isForeign(group, knownVersion string) bool {
	return strings.Contains(group, ".") && !strings.HasPrefix(knownVersion, group+"/") && !strings.Contains(group, "tandem")
}

func wrongType(source kinds.Document, apiVersion, kind string) error {
	switch {
	case source.Kind != kind:
		return fmt.Errorf("the kind is spelt %s", kind)
	case source.APIVersion == "":
		return fmt.Errorf("the object has no apiVersion; it should be %s", apiVersion)
	}
	return fmt.Errorf("apiVersion %q is not a version of this kind that Tandem reads; it should be %s", source.APIVersion, apiVersion)
}

func (d *decoder) decodeObject(kind *kinds.Kind, source kinds.Document, from origin) (item, error) {
	if kind.Name == "ConfigMap" && !strings.HasSuffix(source.Name(), kinds.PriorityConfigMap) {
		return d.skip(source, from), nil
	}
	object, err := d.codec.Object(kind, source)
	if err != nil {
		return item{}, err
	}
	decoded := item{kind: kind, object: object, nameless: object.GetName() == ""}
	if err := identify(kind, object, source); err != nil {
		return item{}, err
	}
	if from.snapshot == nil {
		if err := checkDecoded(object); err != nil {
			return item{}, err
		}
		decoded.handWritten, decoded.observed = object.GetResourceVersion() == "", newestTime(object)
		if err := d.base.layOver(kind, object); err != nil {
			return item{}, err
		}
	}
	if decoded.handWritten {
		decoded.warning = complete(object)
		d.completeBudget(object, source)
	}
	// A snapshot may hold a faulty object that the live cluster was planned with.
	if err := d.codec.Prepare(kind, object); err != nil && !from.snapshot.warns(kind.Describe(object)) {
		return item{}, err
	}
	return decoded, nil
}

// checkDecoded refuses names and labels that lost a byte in decoding, since two of them could then pass for one.
func checkDecoded(object metav1.Object) error {
	names := slices.AppendSeq([]string{object.GetName(), object.GetNamespace()}, maps.Values(object.GetLabels()))
	if slices.ContainsFunc(names, words.Damaged) {
		return fmt.Errorf("its name or a label %w", words.ErrNotUTF8)
	}
	return nil
}

func (d *decoder) decodeGroup(source kinds.Document, from origin) (item, error) {
	var group declared.NodeGroup
	if err := d.codec.Decode(source, &group, kinds.RejectUnknownFields); err != nil {
		return item{}, err
	}
	if err := checkDecoded(&group.ObjectMeta); err != nil {
		return item{}, err
	}
	var given struct {
		Spec struct {
			MaxSize *int `json:"maxSize"`
		} `json:"spec"`
	}
	if err := d.codec.Decode(source, &given, kinds.IgnoreUnknownFields); err != nil {
		return item{}, err
	}
	if given.Spec.MaxSize == nil {
		return item{}, field.Required(field.NewPath("spec", "maxSize"), "")
	}
	return item{group: &Group{NodeGroup: &group, Place: place(source, from, source.Line)}}, group.Validate()
}

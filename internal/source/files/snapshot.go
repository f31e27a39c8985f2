package files

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/nodegroups"
)

const (
	headerKind = "Snapshot"
	// formatVersion rises when an older Tandem would misread a new file.
	formatVersion = 1
)

// Header holds all of a State that is not a Kubernetes object, and the saved memory.
type Header struct {
	metav1.TypeMeta `json:",inline"`
	Version         int       `json:"version"`
	Time            time.Time `json:"time"`

	NodeGroups         []nodegroups.Observation       `json:"nodeGroups,omitempty"`
	GPULabel           string                         `json:"gpuLabel,omitempty"`
	Unread             []string                       `json:"unread,omitempty"`
	ExpanderPriorities string                         `json:"expanderPriorities,omitempty"`
	ExpanderAnswers    map[string][]string            `json:"expanderAnswers,omitempty"`
	Readings           map[string]hpa.Readings        `json:"readings,omitempty"`
	Scales             map[string]cluster.Scale       `json:"scales,omitempty"`
	Usage              map[string]corev1.ResourceList `json:"usage,omitempty"`
	Warnings           []savedFinding                 `json:"warnings,omitempty"`
	Skipped            []plan.SkippedKind             `json:"skipped,omitempty"`
	Memory             json.RawMessage                `json:"memory,omitempty"`
	// Loads is the load history, compressed and with a version of its own.
	Loads []byte `json:"loads,omitempty"`
}

// savedFinding also reads the form without a code, in which a finding was either a
// faulty object or an unavailable source. It writes both, so that a rollback can read it.
type savedFinding struct {
	plan.Finding
	Unavailable bool `json:"unavailable,omitempty"`
}

func saveFindings(findings []plan.Finding) []savedFinding {
	saved := make([]savedFinding, len(findings))
	for i, finding := range findings {
		saved[i] = savedFinding{finding, finding.Code == plan.SourceUnavailable}
	}
	return saved
}

func (s savedFinding) finding() plan.Finding {
	switch {
	case s.Code != "":
		return s.Finding
	case s.Unavailable:
		return plan.Unavailable(s.Object, s.Message)
	}
	return plan.Malformed(s.Object, s.Message)
}

// WriteSnapshot saves a State whose objects are trimmed, and encoded memory and loads, which may
// be nil, as a JSON List: first a Header, then the objects, one a line.
func WriteSnapshot(out io.Writer, state *cluster.State, memory, loads []byte) error {
	header, err := json.Marshal(Header{
		TypeMeta: metav1.TypeMeta{APIVersion: declared.APIVersion, Kind: headerKind}, Version: formatVersion, Time: state.Now,
		NodeGroups: state.NodeGroups, GPULabel: state.GPULabel, ExpanderPriorities: state.ExpanderPriorities, ExpanderAnswers: state.ExpanderAnswers, Unread: state.Unread,
		Readings: state.Readings, Scales: state.Scales, Usage: state.Usage, Warnings: saveFindings(state.Findings), Skipped: state.Skipped, Memory: memory, Loads: loads,
	})
	if err != nil {
		return fmt.Errorf("encoding the snapshot's header: %w", err)
	}
	// A failed write is remembered until Flush.
	buffered := bufio.NewWriter(out)
	_, _ = fmt.Fprintf(buffered, "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n%s", header)
	for _, kind := range kinds.All() {
		for _, object := range kind.Of(state) {
			line, err := json.Marshal(shareable(object))
			if err != nil {
				return fmt.Errorf("encoding %s: %w", kind.Describe(object), err)
			}
			_, _ = fmt.Fprintf(buffered, ",\n%s", line)
		}
	}
	_, _ = buffered.WriteString("\n]}\n")
	return buffered.Flush()
}

// shareable drops the annotations that a node keeps only for cloud providers.
func shareable(object metav1.Object) metav1.Object {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object
	}
	shared := *node
	shared.Annotations = kinds.Annotations(node.Annotations)
	return &shared
}

// isHeader reports whether an object is a snapshot's header.
func isHeader(object kinds.Document) bool {
	return object.Kind == headerKind && object.APIVersion == declared.APIVersion
}

// findHeader returns the last header among a file's objects, or nil.
func findHeader(decoder *kinds.Decoder, objects []kinds.Document) (*Header, error) {
	for _, object := range slices.Backward(objects) {
		if isHeader(object) {
			return decodeHeader(decoder, object)
		}
	}
	return nil, nil
}

func decodeHeader(decoder *kinds.Decoder, object kinds.Document) (*Header, error) {
	var stamp struct {
		Version int `json:"version"`
	}
	if err := decoder.Decode(object, &stamp, kinds.IgnoreUnknownFields); err != nil {
		return nil, err
	}
	if stamp.Version != formatVersion {
		return nil, &kinds.LineError{Line: object.Line, Cause: fmt.Errorf(
			"the snapshot has version %d, and this Tandem reads version %d; use the release that wrote it, or a newer one", stamp.Version, formatVersion)}
	}
	var header Header
	if err := decoder.Decode(object, &header, kinds.IgnoreUnknownFields); err != nil {
		return nil, err
	}
	for _, group := range header.NodeGroups {
		if err := kinds.ValidateGroup(group); err != nil && group.ReadError == "" {
			return nil, &kinds.LineError{Line: object.Line, Cause: fmt.Errorf("node group %q: %w", group.ID, err)}
		}
	}
	return &header, nil
}

// warns reports whether the snapshot, which may be nil, warns of the object.
func (h *Header) warns(object string) bool {
	return h != nil && slices.ContainsFunc(h.Warnings, func(w savedFinding) bool { return w.Object == object })
}

// Restore puts what the header holds into a State. Priorities from a ConfigMap beside the snapshot stand.
// The saved autoscalers are the snapshot's own, which later files may have replaced.
func (h *Header) Restore(state *cluster.State, saved []*hpa.Autoscaler) {
	state.NodeGroups, state.GPULabel, state.Scales, state.Usage, state.Unread = h.NodeGroups, h.GPULabel, h.Scales, h.Usage, h.Unread
	state.Readings = Realign(h.Readings, saved, state.Autoscalers)
	for _, warning := range h.Warnings {
		state.Findings = append(state.Findings, warning.finding())
	}
	state.ExpanderAnswers = h.ExpanderAnswers
	if state.ExpanderPriorities == "" {
		state.ExpanderPriorities = h.ExpanderPriorities
	}
}

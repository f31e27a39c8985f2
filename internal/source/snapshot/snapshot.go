// Package snapshot is the format of a saved State: a JSON List whose first item
// is a Header, and whose other items are the State's objects, one a line.
package snapshot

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
	"github.com/tandem/tandem/internal/source/document"
	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/source/trim"
	"github.com/tandem/tandem/internal/source/validate"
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

	NodeGroups         []nodegroups.Observation `json:"nodeGroups,omitempty"`
	GPULabel           string                   `json:"gpuLabel,omitempty"`
	ExpanderPriorities string                   `json:"expanderPriorities,omitempty"`
	Readings           map[string]hpa.Readings  `json:"readings,omitempty"`
	Scales             map[string]cluster.Scale `json:"scales,omitempty"`
	Warnings           []cluster.Warning        `json:"warnings,omitempty"`
	Memory             json.RawMessage          `json:"memory,omitempty"`
}

// Write saves a State whose objects are trimmed, and encoded memory, which may be nil.
func Write(out io.Writer, state *cluster.State, memory []byte) error {
	header, err := json.Marshal(Header{
		TypeMeta: metav1.TypeMeta{APIVersion: declared.APIVersion, Kind: headerKind}, Version: formatVersion, Time: state.Now,
		NodeGroups: state.NodeGroups, GPULabel: state.GPULabel, ExpanderPriorities: state.ExpanderPriorities,
		Readings: state.Readings, Scales: state.Scales, Warnings: state.Warnings, Memory: memory,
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
	shared.Annotations = trim.Annotations(node.Annotations)
	return &shared
}

// IsHeader reports whether an object is a snapshot's header.
func IsHeader(object document.Object) bool {
	return object.Kind == headerKind && object.APIVersion == declared.APIVersion
}

// Find returns the last header among a file's objects, or nil.
func Find(decoder *document.Decoder, objects []document.Object) (*Header, error) {
	for _, object := range slices.Backward(objects) {
		if IsHeader(object) {
			return decodeHeader(decoder, object)
		}
	}
	return nil, nil
}

func decodeHeader(decoder *document.Decoder, object document.Object) (*Header, error) {
	var stamp struct {
		Version int `json:"version"`
	}
	if err := decoder.Decode(object, &stamp, document.IgnoreUnknownFields); err != nil {
		return nil, err
	}
	if stamp.Version != formatVersion {
		return nil, &document.Error{Line: object.Line, Cause: fmt.Errorf(
			"the snapshot has version %d, and this Tandem reads version %d; use the release that wrote it, or a newer one", stamp.Version, formatVersion)}
	}
	var header Header
	if err := decoder.Decode(object, &header, document.IgnoreUnknownFields); err != nil {
		return nil, err
	}
	for _, group := range header.NodeGroups {
		if err := validate.Observation(group); err != nil && group.ReadError == "" {
			return nil, &document.Error{Line: object.Line, Cause: fmt.Errorf("node group %q: %w", group.ID, err)}
		}
	}
	return &header, nil
}

// Warns reports whether the snapshot, which may be nil, warns of the object.
func (h *Header) Warns(object string) bool {
	return h != nil && slices.ContainsFunc(h.Warnings, func(w cluster.Warning) bool { return w.Object == object })
}

// Restore puts what the header holds into a State. Priorities from a ConfigMap beside the snapshot stand.
// The saved autoscalers are the snapshot's own, which later files may have replaced.
func (h *Header) Restore(state *cluster.State, saved []*hpa.Autoscaler) {
	state.NodeGroups, state.GPULabel, state.Scales = h.NodeGroups, h.GPULabel, h.Scales
	state.Readings = realign(h.Readings, saved, state.Autoscalers)
	state.Warnings = append(state.Warnings, h.Warnings...)
	if state.ExpanderPriorities == "" {
		state.ExpanderPriorities = h.ExpanderPriorities
	}
}

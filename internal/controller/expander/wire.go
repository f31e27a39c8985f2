package expander

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/provision"
)

// method is the protocol's only one. docs/grpc-expander.md has its messages.
const method = "/grpcplugin.Expander/BestOptions"

// The fields' numbers. Cluster Autoscaler 1.35 dropped the two older ones, which carry the same bytes as their successors.
const (
	fieldOptions, fieldOlderNodes, fieldNodes                         protowire.Number = 1, 2, 3
	fieldGroup, fieldNodeCount, fieldDebug, fieldOlderPods, fieldPods protowire.Number = 1, 2, 3, 4, 5
	fieldKey, fieldValue                                              protowire.Number = 1, 2
)

// serverLimit is the largest request that a gRPC server takes by default.
const serverLimit = 4 << 20

// request encodes a question.
type request struct {
	provision.Question
	// encoded keeps each pod's bytes, since most pods are in several options.
	encoded map[*corev1.Pod][]byte
}

// encodeRequest keeps within what a server takes: it leaves out first the older fields, and then more and more of each option's pods.
func encodeRequest(q provision.Question) []byte {
	r, most := request{q, map[*corev1.Pod][]byte{}}, 0
	for _, option := range q.Options {
		most = max(most, len(option.Pods))
	}
	if message := r.encode(true, most); len(message) <= serverLimit {
		return message
	}
	for ; ; most /= 2 {
		if message := r.encode(false, most); len(message) <= serverLimit || most == 0 {
			return message
		}
	}
}

// encode gives up as soon as the message is too long, unless it has no pods to leave out.
func (r request) encode(older bool, mostPods int) (message []byte) {
	for _, option := range r.Options {
		encoded := appendBytes(nil, fieldGroup, []byte(option.Group))
		encoded = protowire.AppendVarint(protowire.AppendTag(encoded, fieldNodeCount, protowire.VarintType), uint64(option.Nodes))
		encoded = appendBytes(encoded, fieldDebug, fmt.Appendf(nil, "%s: nodes %d, pods %d", option.Group, option.Nodes, len(option.Pods)))
		for _, pod := range option.Pods[:min(len(option.Pods), mostPods)] {
			if r.encoded[pod] == nil {
				r.encoded[pod], _ = pod.Marshal() // Generated code, which cannot fail.
			}
			if encoded = appendBytes(encoded, fieldPods, r.encoded[pod]); older {
				encoded = appendBytes(encoded, fieldOlderPods, r.encoded[pod])
			}
		}
		node, _ := option.Template.Marshal()
		entry := appendBytes(appendBytes(nil, fieldKey, []byte(option.Group)), fieldValue, node)
		if message = appendBytes(appendBytes(message, fieldOptions, encoded), fieldNodes, entry); older {
			message = appendBytes(message, fieldOlderNodes, entry)
		}
		if len(message) > serverLimit && (older || mostPods > 0) {
			break
		}
	}
	return message
}

func appendBytes(message []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), value)
}

// decodeReply returns the group of each option.
func decodeReply(message []byte) (groups []string, err error) {
	options, err := valuesOf(message, fieldOptions)
	for _, option := range options {
		ids, fault := valuesOf(option, fieldGroup)
		group := ""
		for _, id := range ids {
			group = string(id)
		}
		groups, err = append(groups, group), errors.Join(err, fault)
	}
	return groups, err
}

// valuesOf returns each value of a field of bytes, strings or messages.
func valuesOf(message []byte, field protowire.Number) (values [][]byte, err error) {
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil, fmt.Errorf("the reply is malformed: %w", protowire.ParseError(length))
		}
		if number == field && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			values = append(values, value)
		}
		message = message[length:]
	}
	return values, nil
}

package nodegroups

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The taints that Cluster Autoscaler and Tandem put on nodes. Their value is a time in Unix seconds.
const (
	TaintToBeDeleted       = "ToBeDeletedByClusterAutoscaler"
	TaintDeletionCandidate = "DeletionCandidateOfClusterAutoscaler"
)

const (
	taintUninitialized = "node.cloudprovider.kubernetes.io/uninitialized"
	taintShutdown      = "node.cloudprovider.kubernetes.io/shutdown"

	conditionSuspended corev1.NodeConditionType = "Suspended"
)

// taintRules tells the taints of a moment from those that a node keeps for life.
type taintRules struct {
	Startup         []string
	StartupPrefixes []string
	Status          []string
}

// IsStartup reports whether a taint means that its node is still booting. Storage
// and network agents share a naming convention, so theirs need no configuration.
func (t taintRules) IsStartup(key string) bool {
	return strings.HasSuffix(key, "/agent-not-ready") ||
		hasPrefix(key, "startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/") ||
		slices.Contains(t.Startup, key) || hasPrefix(key, t.StartupPrefixes...)
}

// Lasting returns the taints that a new node of the same kind would keep.
func (t taintRules) Lasting(taints []corev1.Taint) []corev1.Taint {
	var lasting []corev1.Taint
	for _, taint := range taints {
		if !t.IsStartup(taint.Key) && !t.isStatus(taint.Key) {
			lasting = append(lasting, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return lasting
}

func (t taintRules) isStatus(key string) bool {
	switch key {
	case TaintToBeDeleted, TaintDeletionCandidate, taintUninitialized, taintShutdown,
		corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
		corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
		corev1.TaintNodeNetworkUnavailable, corev1.TaintNodeOutOfService,
		"NodeWithImpairedVolumes", "cloud.google.com/impending-node-termination":
		return true
	}
	return hasPrefix(key, "status-taint.cluster-autoscaler.kubernetes.io/", "aws-node-termination-handler/") ||
		slices.Contains(t.Status, key)
}

func hasPrefix(key string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// readiness is what a node's own status says of it.
type readiness struct {
	// Fault is the condition that keeps the node from being ready, if any.
	Fault string
	// Lost nodes have stopped reporting, so they are not merely starting.
	Lost bool
	// StartupTaint is the key of one that the node still carries.
	StartupTaint string
	Draining     bool
	// Suspended nodes have been stopped on purpose, and keep their place in their group.
	Suspended bool
	// ReadySince is zero if the node does not say.
	ReadySince time.Time
}

// Ready reports whether the node runs, with neither a fault nor a startup taint.
func (r readiness) Ready() bool { return r.Fault == "" && r.StartupTaint == "" && !r.Suspended }

// Read examines a node. One without conditions was written by hand and is ready:
// the API server taints a real one as not ready from the moment it is created.
func (t taintRules) Read(node *corev1.Node) readiness {
	r := readiness{Draining: node.DeletionTimestamp != nil}
	for _, taint := range node.Spec.Taints {
		switch taint.Key {
		case TaintToBeDeleted:
			r.Draining = true
		case corev1.TaintNodeUnreachable, taintShutdown:
			r.Lost = true
			r.Fault = "the kubelet to report"
		case corev1.TaintNodeNotReady, corev1.TaintNodeDiskPressure, corev1.TaintNodeNetworkUnavailable, taintUninitialized:
			r.Fault = "removal of taint " + taint.Key
		default:
			if t.IsStartup(taint.Key) {
				r.StartupTaint = taint.Key
			}
		}
	}
	for _, c := range node.Status.Conditions {
		switch {
		case c.Type == conditionSuspended:
			r.Suspended = c.Status == corev1.ConditionTrue
		case c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue:
			r.ReadySince = c.LastTransitionTime.Time
		case c.Type == corev1.NodeReady:
			r.Lost = r.Lost || c.Status == corev1.ConditionUnknown
			r.Fault = "the Ready condition"
		case (c.Type == corev1.NodeDiskPressure || c.Type == corev1.NodeNetworkUnavailable) && c.Status == corev1.ConditionTrue:
			r.Fault = "the end of " + string(c.Type)
		}
	}
	return r
}

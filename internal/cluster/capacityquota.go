package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// KindCapacityQuota is Cluster Autoscaler's kind, in the group autoscaling.x-k8s.io.
const KindCapacityQuota = "CapacityQuota"

// CapacityQuotaVersions lists the API versions, newest first. They have the same fields.
func CapacityQuotaVersions() []string {
	return []string{"autoscaling.x-k8s.io/v1beta1", "autoscaling.x-k8s.io/v1alpha1"}
}

// ResourceNodes is the resource of a CapacityQuota that counts nodes.
const ResourceNodes corev1.ResourceName = "nodes"

// CapacityQuota caps the summed capacity of the nodes that it selects.
type CapacityQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              CapacityQuotaSpec   `json:"spec"`
	Status            CapacityQuotaStatus `json:"status,omitzero"`
}

// CapacityQuotaSpec is the cap.
type CapacityQuotaSpec struct {
	// Selector picks all nodes if it is absent or empty.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	Limits   QuotaAmounts          `json:"limits"`
}

// CapacityQuotaStatus says how much of the cap is taken.
type CapacityQuotaStatus struct {
	Used       *QuotaAmounts      `json:"used,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// QuotaAmounts are whole amounts of `nodes`, of a resource, or of a GPU type.
type QuotaAmounts struct {
	Resources corev1.ResourceList `json:"resources"`
}

// Nodes returns the test for the quota's nodes, or says why the quota is invalid and binds nothing.
func (q *CapacityQuota) Nodes() (selects func(*corev1.Node) bool, err error) {
	if q.Spec.Limits.Resources == nil {
		return nil, errors.New("spec.limits.resources is missing")
	}
	for _, name := range q.Limited() {
		limit := q.Spec.Limits.Resources[name]
		if whole := limit.DeepCopy(); limit.Sign() < 0 || !whole.RoundUp(0) || limit.CmpInt64(1<<62) > 0 {
			return nil, fmt.Errorf("spec.limits.resources: %s is %s, and must be a whole amount from 0 to 4Ei", name, limit.String())
		}
	}
	selector := labels.Everything()
	if q.Spec.Selector != nil {
		if selector, err = metav1.LabelSelectorAsSelector(q.Spec.Selector); err != nil {
			return nil, fmt.Errorf("spec.selector: %w", err)
		}
	}
	return func(node *corev1.Node) bool { return selector.Matches(labels.Set(node.Labels)) && !IsVirtual(node) }, nil
}

// Limited names what the quota limits, sorted.
func (q *CapacityQuota) Limited() []corev1.ResourceName {
	return slices.Sorted(maps.Keys(q.Spec.Limits.Resources))
}

// QuotaUse is what a node takes of a quota's limit: its capacity, with cpu in whole cores.
func QuotaUse(node *corev1.Node, name corev1.ResourceName, gpuLabel string) int64 {
	if name == ResourceNodes {
		return 1
	}
	if node.Labels[gpuLabel] == string(name) {
		return CountAccelerators(node, gpuLabel, string(name))
	}
	amount, stated := node.Status.Capacity[name]
	if !stated {
		amount = node.Status.Allocatable[name]
	}
	return amount.Value()
}

package cluster

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindPodGroup is the scheduler's kind, in the group scheduling.k8s.io.
const KindPodGroup = "PodGroup"

// PodGroupVersions lists the API versions, newest first.
func PodGroupVersions() []string {
	return []string{"scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha3", "scheduling.k8s.io/v1alpha2"}
}

// PodGroup has the fields that all versions spell alike, which are all that planning reads.
type PodGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              PodGroupSpec `json:"spec"`
}

// PodGroupSpec says how the group's pods are scheduled.
type PodGroupSpec struct {
	SchedulingPolicy      schedulingv1beta1.PodGroupSchedulingPolicy       `json:"schedulingPolicy"`
	SchedulingConstraints *schedulingv1beta1.PodGroupSchedulingConstraints `json:"schedulingConstraints,omitempty"`
}

// Validate refuses what the API server would.
func (g *PodGroup) Validate() error {
	switch policy, constraints := g.Spec.SchedulingPolicy, g.Spec.SchedulingConstraints; {
	case (policy.Basic == nil) == (policy.Gang == nil):
		return errors.New("spec.schedulingPolicy must have exactly one of basic and gang")
	case policy.Gang != nil && policy.Gang.MinCount < 1:
		return fmt.Errorf("spec.schedulingPolicy.gang.minCount is %d, and must be at least 1", policy.Gang.MinCount)
	case constraints != nil && len(constraints.Topology) > 1:
		return errors.New("spec.schedulingConstraints.topology may have only one entry")
	case constraints != nil && len(constraints.Topology) == 1 && constraints.Topology[0].Key == "":
		return errors.New("spec.schedulingConstraints.topology[0].key is missing")
	}
	return nil
}

// MinCount is how many of its pods must run for any to start.
func (g *PodGroup) MinCount() int {
	if gang := g.Spec.SchedulingPolicy.Gang; gang != nil {
		return int(gang.MinCount)
	}
	return 1
}

// TopologyKey is the node label in whose value all its pods' nodes must agree, if there is one.
func (g *PodGroup) TopologyKey() string {
	if constraints := g.Spec.SchedulingConstraints; constraints != nil && len(constraints.Topology) > 0 {
		return constraints.Topology[0].Key
	}
	return ""
}

// Binds reports whether the group ties its pods to each other in any way.
func (g *PodGroup) Binds() bool { return g.Spec.SchedulingPolicy.Gang != nil || g.TopologyKey() != "" }

// PodGroupOf names the PodGroup in its namespace that a pod belongs to, if it does.
func PodGroupOf(pod *corev1.Pod) string {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return *group.PodGroupName
	}
	return ""
}

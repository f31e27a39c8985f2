package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Pod returns the pod that a plan calls NAMESPACE/NAME, or nil if it does not exist.
func (s *State) Pod(key string) *corev1.Pod {
	namespace, name, _ := strings.Cut(key, "/")
	i, found := slices.BinarySearchFunc(s.Pods, name, func(pod *corev1.Pod, name string) int {
		return cmp.Or(strings.Compare(pod.Namespace, namespace), strings.Compare(pod.Name, name))
	})
	if !found {
		return nil
	}
	return s.Pods[i]
}

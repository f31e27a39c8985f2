package cluster

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Named is an element of one of State's sorted lists.
type Named interface {
	GetNamespace() string
	GetName() string
}

// Position is where an object is in one of State's lists, or where it would go.
func Position[T Named](list []T, namespace, name string) (at int, found bool) {
	return slices.BinarySearchFunc(list, name, func(o T, name string) int {
		return cmp.Or(strings.Compare(o.GetNamespace(), namespace), strings.Compare(o.GetName(), name))
	})
}

// Find searches one of State's lists.
func Find[T Named](list []T, namespace, name string) (object T, found bool) {
	at, found := Position(list, namespace, name)
	if found {
		object = list[at]
	}
	return object, found
}

// InNamespace is the part of one of State's lists that is in a namespace.
func InNamespace[T Named](list []T, namespace string) []T {
	from := sort.Search(len(list), func(i int) bool { return list[i].GetNamespace() >= namespace })
	to := sort.Search(len(list), func(i int) bool { return list[i].GetNamespace() > namespace })
	return list[from:to:to]
}

// Pod returns the pod that a plan calls NAMESPACE/NAME, or nil if it does not exist.
func (s *State) Pod(key string) *corev1.Pod {
	namespace, name, _ := strings.Cut(key, "/")
	pod, _ := Find(s.Pods, namespace, name)
	return pod
}

// ZoneOf is empty for a node with no zone label.
func ZoneOf(node *corev1.Node) string {
	return cmp.Or(node.Labels[corev1.LabelTopologyZone], node.Labels[corev1.LabelFailureDomainBetaZone])
}

// Terminating reports whether a namespace is being deleted. Nothing can be created in it, and its pods are about to go.
func (s *State) Terminating(namespace string) bool {
	ns, found := Find(s.Namespaces, "", namespace)
	return found && (ns.DeletionTimestamp != nil || ns.Status.Phase == corev1.NamespaceTerminating)
}

package workloadgen

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/nodegroups"
)

// State returns the workload as a planner's input. The two share their objects.
func (w *Workload) State() *cluster.State {
	state := &cluster.State{
		Now:         Now(),
		Namespaces:  []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault, UID: "Namespace-default"}}},
		Nodes:       byName(w.Nodes),
		Pods:        byName(slices.Concat(w.Running, w.Pending)),
		ReplicaSets: byName(w.ReplicaSets), StatefulSets: byName(w.StatefulSets), DaemonSets: byName(w.DaemonSets),
		StorageClasses: byName(w.StorageClasses), CSIDrivers: byName(w.CSIDrivers), PersistentVolumeClaims: byName(w.Claims),
	}
	for _, native := range byName(w.Autoscalers) {
		state.Autoscalers = append(state.Autoscalers, hpa.FromHPA(native))
	}
	members := map[string][]string{}
	for _, node := range state.Nodes {
		members[node.Labels[GroupLabel]] = append(members[node.Labels[GroupLabel]], node.Name)
	}
	for _, g := range byName(w.Groups) {
		state.NodeGroups = append(state.NodeGroups, nodegroups.Observation{
			ID: g.Name, MinSize: g.Spec.MinSize, MaxSize: g.Spec.MaxSize,
			TargetSize: len(members[g.Name]), Members: members[g.Name],
			Template: g.Template(), HourlyPrice: g.Spec.HourlyPrice, Options: g.Options(),
		})
	}
	return state
}

func byName[O metav1.Object](objects []O) []O {
	return slices.SortedFunc(slices.Values(objects), func(a, b O) int { return cmp.Compare(a.GetName(), b.GetName()) })
}

// WriteJSON writes the workload as one List, which `tandem plan -f` reads.
func (w *Workload) WriteJSON(out io.Writer) error {
	var items []metav1.Object
	items = appendAll(items, w.Groups)
	items = appendAll(items, w.StorageClasses)
	items = appendAll(items, w.CSIDrivers)
	items = appendAll(items, w.Nodes)
	items = appendAll(items, w.DaemonSets)
	items = appendAll(items, w.ReplicaSets)
	items = appendAll(items, w.StatefulSets)
	items = appendAll(items, w.Autoscalers)
	items = appendAll(items, w.Claims)
	items = appendAll(items, w.Running)
	items = appendAll(items, w.Pending)
	for _, item := range items {
		if object, builtIn := item.(runtime.Object); builtIn {
			kinds, _, err := scheme.Scheme.ObjectKinds(object)
			if err != nil {
				return err
			}
			object.GetObjectKind().SetGroupVersionKind(kinds[0])
		}
	}
	return json.NewEncoder(out).Encode(struct {
		metav1.TypeMeta
		Items []metav1.Object `json:"items"`
	}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, items})
}

func appendAll[O metav1.Object](items []metav1.Object, objects []O) []metav1.Object {
	for _, object := range objects {
		items = append(items, object)
	}
	return items
}

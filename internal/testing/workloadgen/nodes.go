package workloadgen

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tandem/tandem/cloudprovider/declared"
)

const (
	gib = 1 << 30
	// Each node holds this much back from pods.
	reservedMilliCPU = 100
	reservedMemory   = gib

	maxGroupSize = 5000
)

type family struct {
	name          string
	gibPerCore    int64
	coreHourPrice float64
}

func general() family { return family{"general", 4, 0.048} }

func zones() []string { return []string{"a", "b", "c"} }

// catalogue returns an empty group for each family, size and zone.
func catalogue(sizes []int64, zones []string) []*declared.NodeGroup {
	var groups []*declared.NodeGroup
	for _, f := range []family{{"compute", 2, 0.0425}, general(), {"memory", 8, 0.063}} {
		for _, cores := range sizes {
			for _, zone := range zones {
				groups = append(groups, nodeGroup(fmt.Sprintf("%s-%d%s", f.name, cores, zone), f, cores, zone))
			}
		}
	}
	return groups
}

func nodeGroup(name string, f family, cores int64, zone string) *declared.NodeGroup {
	allocatable := shape{cores*1000 - reservedMilliCPU, cores*f.gibPerCore*gib - reservedMemory}.resources()
	allocatable[corev1.ResourcePods] = *resource.NewQuantity(110, resource.DecimalSI)
	return &declared.NodeGroup{
		TypeMeta:   metav1.TypeMeta{APIVersion: declared.APIVersion, Kind: declared.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: declared.Spec{
			MaxSize:      maxGroupSize,
			HourlyPrice:  new(float64(cores) * f.coreHourPrice),
			NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{GroupLabel: name}},
			Template: &declared.NodeTemplate{Allocatable: allocatable, Labels: map[string]string{
				GroupLabel: name, corev1.LabelTopologyZone: zone, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
			}},
		},
	}
}

// standing fills nodes to a share of their room. They are in one group for each
// zone, which is at its maximum size, so growth must come from the empty groups.
func standing(size Size, fill float64) *Workload {
	const cores, replicas = 8, 50
	w := &Workload{Groups: catalogue([]int64{8, 16}, zones())}
	var homes []*declared.NodeGroup
	for _, zone := range zones() {
		home := nodeGroup("standing-"+zone, general(), cores, zone)
		home.Spec.MaxSize = 0
		homes = append(homes, home)
	}
	w.Groups = append(w.Groups, homes...)
	for i := range size.Nodes {
		home := homes[i%len(homes)]
		home.Spec.MaxSize++
		w.Nodes = append(w.Nodes, member(home, fmt.Sprintf("node-%04d", i)))
	}
	if size.Nodes == 0 {
		return w
	}
	room := homes[0].Spec.Template.Allocatable
	share := fill / float64((size.Running+size.Nodes-1)/size.Nodes)
	each := shape{int64(share * float64(room.Cpu().MilliValue())), int64(share*float64(room.Memory().Value())) &^ (1<<20 - 1)}
	for first := 0; first < size.Running; first += replicas {
		count := min(replicas, size.Running-first)
		set := w.addReplicaSet(fmt.Sprint("service-", first/replicas), count, each)
		for i := range count {
			w.Running = append(w.Running, runningPod(set, i, w.Nodes[(first+i)%size.Nodes].Name))
		}
	}
	return w
}

func member(group *declared.NodeGroup, name string) *corev1.Node {
	template := group.Spec.Template
	node := &corev1.Node{ObjectMeta: metadata("Node", name), Spec: corev1.NodeSpec{ProviderID: "generated://" + name}}
	node.Namespace = ""
	node.Labels = labels.Merge(template.Labels, labels.Set{corev1.LabelHostname: name})
	node.Status = corev1.NodeStatus{
		Capacity: template.Allocatable.DeepCopy(), Allocatable: template.Allocatable.DeepCopy(),
		Conditions: []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionTrue,
			LastHeartbeatTime: ago(0), LastTransitionTime: ago(time.Hour),
		}},
	}
	return node
}

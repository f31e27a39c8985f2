// Package workloadgen makes the clusters that benchmarks run on. Equal
// arguments give equal objects, complete with UIDs and API defaults.
package workloadgen

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/tandem/tandem/cloudprovider/declared"
)

// GroupLabel holds the name of a node's group.
const GroupLabel = "pool"

// Workload is a cluster with work to do. Every object is in the default namespace.
type Workload struct {
	Groups []*declared.NodeGroup
	Nodes  []*corev1.Node
	// Running pods are bound and ready. The scheduler has refused the Pending ones.
	Running, Pending []*corev1.Pod

	ReplicaSets    []*appsv1.ReplicaSet
	StatefulSets   []*appsv1.StatefulSet
	DaemonSets     []*appsv1.DaemonSet
	Autoscalers    []*autoscalingv2.HorizontalPodAutoscaler
	StorageClasses []*storagev1.StorageClass
	CSIDrivers     []*storagev1.CSIDriver
	Claims         []*corev1.PersistentVolumeClaim
}

// Size scales a workload. Running is spread evenly over the nodes.
type Size struct{ Nodes, Running, Pending int }

// Thousand is the size at which Tandem is compared with Cluster Autoscaler.
func Thousand() Size { return Size{Nodes: 1000, Running: 10_000, Pending: 3000} }

// Largest is the largest cluster that Kubernetes supports, under a burst.
func Largest() Size { return Size{Nodes: 5000, Running: 150_000, Pending: 15_000} }

// Now is the moment at which every workload is observed. Its objects are older.
func Now() time.Time { return time.Date(2026, time.January, 1, 12, 0, 0, 0, time.UTC) }

// Mixed has no nodes, 300 pending pods in 12 shapes, 9 groups and a DaemonSet.
func Mixed(seed uint64) *Workload {
	w := &Workload{Groups: catalogue([]int64{4, 8, 16}, zones()[:1]), DaemonSets: []*appsv1.DaemonSet{nodeAgent()}}
	w.addPending(random(seed), 300, 12, nil)
	return w
}

// Ebbed is Mixed with each workload cut to between 15 and 70% of its pods.
func Ebbed(seed uint64) *Workload {
	w, r := Mixed(seed), rand.New(rand.NewPCG(seed, 1))
	w.Pending = nil
	for _, set := range w.ReplicaSets {
		left := int32(math.Round(float64(*set.Spec.Replicas) * (0.15 + 0.55*r.Float64())))
		set.Spec.Replicas, set.Status.Replicas = &left, left
		for i := range int(left) {
			w.Pending = append(w.Pending, pendingPod(set, i))
		}
	}
	return w
}

// Idle has full nodes in three zones, 18 empty groups, and nothing pending.
func Idle(size Size) *Workload { return standing(size, 1) }

// HalfEmpty is Idle with every node 40% used, so that many can be removed.
func HalfEmpty(size Size) *Workload { return standing(size, 0.4) }

// Used is Idle with every node used to a share.
func Used(size Size, share float64) *Workload { return standing(size, share) }

// Burst is Idle with pending pods in 50 shapes.
func Burst(seed uint64, size Size) *Workload {
	w := Idle(size)
	w.addPending(random(seed), size.Pending, 50, nil)
	return w
}

// Spread is Burst with a third of the pending workloads spread by zone, and a
// third kept one to a node.
func Spread(seed uint64, size Size) *Workload {
	w := Idle(size)
	w.addPending(random(seed), size.Pending, 50, addSpreadRule)
	return w
}

// Distinct has no nodes, and pending pods that all differ in size.
func Distinct(seed uint64, pods int) *Workload {
	w := &Workload{Groups: catalogue([]int64{8, 16}, zones())}
	r := random(seed)
	for i := range pods {
		size := drawShape(r)
		size.memory += int64(i) << 10
		set := w.addReplicaSet(fmt.Sprint("job-", i), 1, size)
		w.Pending = append(w.Pending, pendingPod(set, 0))
	}
	return w
}

func random(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

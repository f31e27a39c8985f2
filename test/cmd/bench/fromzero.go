package main

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

// workloadPods leaves out the pods of DaemonSets.
const workloadPods = "app,app!=agent"

// fromZero runs the workloads in which nodes boot and the real scheduler binds the pods.
func (b *bench) fromZero(t harness.T) {
	if b.wants("mixed") {
		b.forEachSeed(t, "mixed", func(r *trial, _ uint64) { b.growUntilBound(r) })
	}
	if b.wants("ebb") {
		b.forEachSeed(t, "ebb", b.measureEbb)
	}
	if b.wants("volumes") {
		b.repeat(t, "volumes", b.only(tandem, clusterAutoscaler), func(r *trial) {
			r.workload = workloadgen.Volumes(100)
			b.growUntilBound(r)
			r.record(measure{"nodes", "%.0f"}, float64(r.fleet.sizes()[r.workload.Groups[0].Name]))
		})
	}
}

func (b *bench) forEachSeed(t harness.T, workload string, body func(*trial, uint64)) {
	var names []string
	for seed := b.seed; seed < b.seed+uint64(b.seeds); seed++ {
		names = append(names, fmt.Sprint(workload, ", seed ", seed))
		b.repeat(t, names[len(names)-1], b.programs, func(r *trial) {
			r.workload = workloadgen.Mixed(seed)
			body(r, seed)
		})
	}
	b.table.addMeans(workload+", mean of the seeds", names)
}

// growUntilBound starts a cluster, whose own controllers create the workload's pods, and then the program.
func (b *bench) growUntilBound(r *trial) {
	r.Cluster = harness.Start(r.t, harness.Options{Kubelet: kubelet.Options{ReadyDelay: b.ready}})
	r.history = r.FollowPods()
	r.createControllers()
	r.AwaitUnschedulablePods(workloadPods, len(r.workload.Pending))
	r.start(fakecloud.InStock, b.boot)
	r.awaitBound(len(r.workload.Pending))

	orders, bound := r.fleet.orders(), r.history.First(func(pod *corev1.Pod) bool { return harness.Bound(pod) && !isDaemon(pod) })
	r.record(measure{"rounds of orders", "%.1f"}, float64(rounds(orders, b.boot+b.ready)))
	r.record(measure{"seconds from the first order until all pods are bound", "%.1f"}, bound[len(bound)-1].Seen.Sub(orders[0].At).Seconds())
	if len(r.workload.Claims) == 0 {
		firstRound := slices.DeleteFunc(slices.Clone(orders), func(o fakecloud.Call) bool { return o.At.Sub(orders[0].At) >= b.boot+b.ready })
		r.record(measure{"cost of the first round, over the bound", "%.3f"}, r.costOverBound(ordered(firstRound)))
		r.record(measure{"cost when all pods are bound, over the bound", "%.3f"}, r.costOverBound(r.fleet.sizes()))
	}
}

func isDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func (r *trial) createControllers() {
	l := newLoader(r.t, r.Cluster)
	l.storage(r.workload)
	createAll(l, r.workload.StatefulSets, r.Client.AppsV1().StatefulSets(namespace).Create)
	for _, set := range r.workload.DaemonSets {
		// As kube-proxy's do, its pods take their room before the node opens to others. The bound counts on that.
		spec := set.Spec.DeepCopy()
		spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		r.Create(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: set.Name}, Spec: *spec})
	}
	for _, set := range r.workload.ReplicaSets {
		r.Create(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: set.Name}, Spec: appsv1.DeploymentSpec{
			Replicas: set.Spec.Replicas, Selector: set.Spec.Selector, Template: set.Spec.Template,
		}})
	}
}

// awaitBound lists the pods only once the history makes that worth the API server's time.
func (r *trial) awaitBound(pods int) {
	r.Within(runLimit, "every pod is bound", func() error {
		if seen := len(r.history.First(func(pod *corev1.Pod) bool { return harness.Bound(pod) && !isDaemon(pod) })); seen < pods {
			return harness.Equal(seen, pods)
		}
		return harness.Equal(r.CountPods(workloadPods, func(pod *corev1.Pod) bool { return harness.Bound(pod) && pod.DeletionTimestamp == nil }), pods)
	})
}

// rounds counts the boot times that pods had to sit through: an order starts a
// new round if the last round's first nodes were already up.
func rounds(orders []fakecloud.Call, boot time.Duration) int {
	var count int
	var up time.Time
	for _, order := range orders {
		if !order.At.Before(up) {
			count++
			up = order.At.Add(boot)
		}
	}
	return count
}

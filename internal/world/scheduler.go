package world

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/simulator"
)

// laggingNode is a node as the scheduler sees it until its cache catches up.
type laggingNode struct {
	node  *corev1.Node
	until time.Time
}

// AwaitsNode reports whether a pod is in the scheduler's queue. Expendable pods are
// left out: they take no room here.
func (w *World) AwaitsNode(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 && !w.expendable(pod)
}

func (w *World) expendable(pod *corev1.Pod) bool {
	return int(corev1helpers.PodPriority(pod)) < w.Admission.ExpendableCutoff
}

// Simulate returns the scheduler's view of the cluster. The caller closes it.
func (w *World) Simulate() (*simulator.Simulator, error) {
	seen := w.State
	seen.Nodes = slices.Clone(w.Nodes)
	for i, node := range w.Nodes {
		if old := w.lagging[node.Name]; w.Clock().Before(old.until) {
			seen.Nodes[i] = old.node
		}
	}
	bound := w.PodsWhere(func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && !w.expendable(pod) })
	return simulator.New(planner.Cluster(&seen, bound), w.Scheduler)
}

// stepScheduler binds pods in queue order. Like kube-scheduler, and unlike a plan, it prefers the emptiest node.
func (w *World) stepScheduler() error {
	if !w.schedulerDue {
		return nil
	}
	w.schedulerDue = false
	queue := w.PodsWhere(w.AwaitsNode)
	for _, pod := range queue {
		w.provisionImmediately(pod)
	}
	if len(queue) == 0 || len(w.Nodes) == 0 {
		return nil
	}
	slices.SortStableFunc(queue, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	sim, err := w.Simulate()
	if err != nil {
		return err
	}
	defer sim.Close()
	nodes := slices.DeleteFunc(sim.Nodes(), func(node *simulator.Node) bool { return !nodeutil.IsNodeReady(node.Object()) })
	queue = w.scheduleGangs(sim, queue, nodes)
	preempting := sync.OnceValue(func() *preemptor { return w.newPreemptor(sim, nodes) })
	refused, again := map[*simulator.Class]bool{}, false
	for i, class := range sim.Classify(queue) {
		if refused[class] {
			continue
		}
		if node := w.place(sim, queue[i], nodes); node != nil {
			w.bind(queue[i], node.Object())
			// A pod's place can make room for one that was refused, under spread and affinity rules.
			again = again || len(refused) > 0
		} else if !preempting().makeRoom(queue[i], class) {
			refused[class] = true
		}
	}
	w.schedulerDue = again
	return nil
}

// place tries the nodes from the best score down, and returns nil if none accepts the pod.
func (w *World) place(sim *simulator.Simulator, pod *corev1.Pod, nodes []*simulator.Node) *simulator.Node {
	type scored struct {
		node    *simulator.Node
		penalty float64
	}
	ranked := make([]scored, len(nodes))
	for i, node := range nodes {
		share := func(name corev1.ResourceName) float64 {
			return float64(node.Requested(name)) / float64(max(node.Allocatable(name), 1))
		}
		ranked[i] = scored{node, (share(corev1.ResourceCPU) + share(corev1.ResourceMemory)) / 2}
		for _, taint := range node.Object().Spec.Taints {
			if taint.Effect == corev1.TaintEffectPreferNoSchedule && !w.IgnoreSoftTaints && !corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &taint, true) {
				ranked[i].penalty += softTaintWeight
			}
		}
	}
	slices.SortStableFunc(ranked, func(a, b scored) int { return cmp.Compare(a.penalty, b.penalty) })
	for _, r := range ranked {
		if sim.Place(pod, r.node) {
			return r.node
		}
	}
	return nil
}

// softTaintWeight is TaintToleration's in the default profile, where NodeResourcesFit has 1.
const softTaintWeight = 3

func (w *World) bind(pod *corev1.Pod, node *corev1.Node) {
	w.PutPod(With(pod, func(p *corev1.Pod) { p.Spec.NodeName, p.Status = node.Name, started(p.Status, w.now(), false) }))
	for claim, class := range w.unboundClaims(pod) {
		w.provision(claim, class, node.Labels[corev1.LabelTopologyZone])
	}
}

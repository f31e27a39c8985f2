package worldtest

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/internal/testing/fixture"
)

const (
	// StepTime is how often the world's own controllers act.
	StepTime     = 2 * time.Second
	shutdownTime = 20 * time.Second
	// nodeCPU holds Slots pods and the DaemonSet's.
	nodeCPU, nodeMemory = "4100m", "16Gi"
)

// Run steps the world until ctx ends.
func (w *World) Run(ctx context.Context) {
	ticker := time.NewTicker(StepTime)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			w.Do(w.Step)
		case <-ctx.Done():
			return
		}
	}
}

// Step lets the cloud, the kubelets, the workload controllers and the scheduler act once.
func (w *World) Step() {
	for _, g := range w.Groups {
		w.stepGroup(g)
	}
	w.Pods = slices.DeleteFunc(w.Pods, w.hasEnded)
	created := false
	for _, workload := range w.Workloads {
		created = w.stepWorkload(workload) || created
	}
	w.stepDaemonSet()
	if waiting := w.schedule(); created && waiting {
		w.Wake()
	}
}

// Wake tells every process of new demand.
func (w *World) Wake() {
	for _, p := range w.processes {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (w *World) stepGroup(g *Group) {
	now := time.Now()
	g.Machines = slices.DeleteFunc(g.Machines, func(m *Machine) bool {
		switch {
		case m.Going() && !now.Before(m.GoneAt):
			w.Nodes = without(w.Nodes, m.Name)
			return true
		case m.Going() || m.Registered:
		case m.Stock == NeverLaunches && g.Stock == InStock:
			m.Stock, m.BootsAt = InStock, now.Add(g.BootTime)
		case m.Stock == InStock && !now.Before(m.BootsAt):
			w.register(g, m, now)
		}
		return false
	})
}

func (w *World) register(g *Group, m *Machine, at time.Time) {
	node := fixture.Node(m.Name, nodeCPU, nodeMemory).In(g.Name).Node
	node.CreationTimestamp = metav1.NewTime(at)
	node.Status.Conditions[0].LastTransitionTime = node.CreationTimestamp
	m.Registered = true
	w.putNode(node)
}

// stop begins a pod's graceful end.
func (w *World) stop(pod *corev1.Pod, graceSeconds int64) {
	w.EditPod(pod.Name, func(pod *corev1.Pod) {
		pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(time.Duration(graceSeconds) * time.Second)))
		pod.DeletionGracePeriodSeconds = &graceSeconds
	})
}

func (w *World) hasEnded(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp == nil {
		return pod.Spec.NodeName != "" && w.Node(pod.Spec.NodeName) == nil
	}
	stopping := time.Since(pod.DeletionTimestamp.Time) + time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second
	workload := w.WorkloadOf(pod)
	return workload == nil || pod.Spec.NodeName == "" || stopping >= workload.StopTime
}

func (w *World) stepWorkload(workload *Workload) (created bool) {
	replicas, want := w.replicas(workload), int(*workload.Spec.Replicas)
	for _, pod := range replicas[min(want, len(replicas)):] {
		w.stop(pod, corev1.DefaultTerminationGracePeriodSeconds)
	}
	for range want - len(replicas) {
		w.AddPod(workload, "")
	}
	if int(workload.Status.Replicas) != want {
		workload.ReplicaSet = workload.DeepCopy()
		workload.Status.Replicas = int32(want)
	}
	return want > len(replicas)
}

func (w *World) stepDaemonSet() {
	if w.DaemonSet == nil {
		return
	}
	for _, node := range w.Nodes {
		if !slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node.Name && isDaemon(pod) }) {
			w.addPod("DaemonSet", w.DaemonSet.Name, &w.DaemonSet.Spec.Template, node.Name)
		}
	}
}

// schedule binds each pending pod to the emptiest open node, which leaves the most
// for scale-down to do. It ignores soft taints, as a scheduler may.
func (w *World) schedule() (waiting bool) {
	for _, pod := range w.podsWhere(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil }) {
		best, fewest := "", Slots
		for _, node := range w.Nodes {
			if !IsOpen(node) && time.Since(w.closedAt[node.Name]) >= w.SchedulerLag {
				continue
			}
			if tenants := len(w.Tenants(node.Name)); tenants < fewest {
				best, fewest = node.Name, tenants
			}
		}
		if best == "" {
			return true
		}
		w.EditPod(pod.Name, func(pod *corev1.Pod) { fixture.PodBuilder{Pod: pod}.On(best) })
	}
	return false
}

func (w *World) budgets() []*policyv1.PodDisruptionBudget {
	var list []*policyv1.PodDisruptionBudget
	for _, workload := range w.Workloads {
		if workload.MinAvailable == 0 {
			continue
		}
		healthy, needed := int32(len(w.Running(workload))), int32(workload.MinAvailable)
		fixture.Insert(&list, &policyv1.PodDisruptionBudget{
			ObjectMeta: fixture.Meta("PodDisruptionBudget", workload.Name),
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: workload.Spec.Selector, MinAvailable: new(intstr.FromInt32(needed))},
			Status: policyv1.PodDisruptionBudgetStatus{
				CurrentHealthy: healthy, DesiredHealthy: needed, ExpectedPods: *workload.Spec.Replicas, DisruptionsAllowed: max(0, healthy-needed),
			},
		})
	}
	return list
}

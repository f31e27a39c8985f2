// Package worldtest runs the simulated world under testing/synctest, for tests of the
// controller. It adds builders, and processes whose every call can be delayed, lost or failed.
package worldtest

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/world"
	"github.com/tandem/tandem/nodegroups"
)

// StepTime is how often the world's own controllers act.
const StepTime = 2 * time.Second

// World is a world.World, and what only a running controller needs of it.
type World struct {
	*world.World
	ConfigMaps []*corev1.ConfigMap
	Events     []*corev1.Event
	Lease      *coordinationv1.Lease
	Workloads  []*Workload

	// Meddle decides a call's fate as it is sent. Nil lets every call through at once.
	Meddle func(Call) Fate
	// Before sees a write just before it takes effect.
	Before func(Call)
	// Writes lists the writes that were sent, whatever became of them.
	Writes []Call
	// Metric answers the external metrics API with a value and its age.
	Metric func() (value string, age time.Duration, found bool)

	processes []*Process
}

// Workload is a controller whose pods carry the label app=Name, with a
// PodDisruptionBudget if MinAvailable is positive.
type Workload struct {
	Kind, Name   string
	MinAvailable int
	// StartTime and StopTime are how long its pods take to turn ready, and to end.
	StartTime, StopTime time.Duration

	// budgeted is the MinAvailable that its budget has now.
	budgeted int
}

// New returns an empty world.
func New() *World {
	w := &World{}
	w.World = world.New(&cluster.State{}, world.Settings{
		Name: "fixture", Clock: time.Now, Admission: demand.DefaultConfig(), IgnoreSoftTaints: true, ShutdownTime: 20 * time.Second,
		PodTimes: func(pod *corev1.Pod) (start, stop time.Duration) {
			if workload := w.WorkloadOf(pod); workload != nil {
				return workload.StartTime, workload.StopTime
			}
			return 0, 0
		},
	})
	return w
}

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

// Step lets the world catch up with the clock, and wakes the processes for new demand.
func (w *World) Step() {
	newDemand, err := w.World.Step()
	if err != nil {
		panic(err)
	}
	if newDemand {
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

// AddGroup adds a group with so many registered nodes, named NAME-1 and so on. Each
// holds four of AddWorkload's pods, and the DaemonSet's.
func (w *World) AddGroup(name string, nodes int) *Group {
	return w.AddGroupOf(fixture.Group(name, "4100m", "16Gi"), nodes)
}

// AddGroupOf is AddGroup with a template of the caller's, in each of the zones if there are any.
func (w *World) AddGroupOf(declared fixture.GroupBuilder, nodes int, zones ...string) *Group {
	g := &Group{Name: declared.ID, Max: 20, Price: 1, BootTime: 30 * time.Second, Declared: declared.Template, Options: declared.Options}
	addTemplate := func(node *corev1.Node) {
		template := nodegroups.Template{Machine: nodegroups.Machine{Node: node}, Zone: cluster.ZoneOf(node)}
		if limit, limited := g.Declared.AttachLimits[fixture.Driver]; limited {
			template.CSINode = fixture.State(fixture.CSINode(g.Name, limit)).CSINodes[0]
		}
		g.Templates = append(g.Templates, template)
	}
	for _, zone := range zones {
		g.Declared.Zones = append(g.Declared.Zones, cloudprovider.Zone{Name: zone, Labels: map[string]string{corev1.LabelTopologyZone: zone}})
		addTemplate(fixture.NodeBuilder{Node: g.Declared.Node.DeepCopy()}.Zone(zone).Node)
	}
	if len(zones) == 0 {
		addTemplate(g.Declared.Node)
	}
	w.PutGroup(g)
	for range nodes {
		w.Register(g.Launch(), time.Now().Add(-time.Hour))
	}
	return g
}

// Add puts a fixture's objects into the world.
func (w *World) Add(part fixture.Part) {
	part.AddTo(&w.State)
	w.Changed()
}

// AddWorkload adds a ReplicaSet whose pods ask for 1 cpu. They come with the next step.
func (w *World) AddWorkload(name string, replicas int32) *Workload {
	return w.AddWorkloadOf(cluster.KindReplicaSet, name, fixture.ReplicaSet(name, replicas, fixture.Template("1", "1Gi")))
}

// AddWorkloadOf adds a fixture's ReplicaSet or StatefulSet, or a Deployment with its ReplicaSet.
func (w *World) AddWorkloadOf(kind, name string, parts ...fixture.Part) *Workload {
	for _, part := range parts {
		w.Add(part)
	}
	workload := &Workload{Kind: kind, Name: name, StopTime: 2 * time.Second}
	w.Workloads = append(w.Workloads, workload)
	w.Scale(workload, w.ReplicasOf(workload))
	return workload
}

// AddDaemonSet adds a DaemonSet that tolerates every taint.
func (w *World) AddDaemonSet() {
	w.Add(fixture.DaemonSet("agent", fixture.Template("100m", "").Tolerate("")))
}

// ReplicasOf returns the replicas that a workload asks for.
func (w *World) ReplicasOf(workload *Workload) int32 {
	switch workload.Kind {
	case cluster.KindDeployment:
		return *find(w.Deployments, workload.Name).Spec.Replicas
	case cluster.KindStatefulSet:
		return *find(w.StatefulSets, workload.Name).Spec.Replicas
	}
	return *find(w.ReplicaSets, workload.Name).Spec.Replicas
}

// Scale sets a workload's replicas.
func (w *World) Scale(workload *Workload, replicas int32) {
	w.SetReplicas(fixture.Namespace, workload.Kind, workload.Name, replicas)
}

// NextPod returns a copy of the pod that a workload would create next.
func (w *World) NextPod(workload *Workload) *corev1.Pod {
	return new(*w.Admitted().NextPod(fixture.Namespace, workload.Kind, workload.Name))
}

// AddPod creates one of a ReplicaSet's pods, running on a node unless that is empty.
func (w *World) AddPod(workload *Workload, node string) *corev1.Pod {
	pod := w.CreatePod(w.NextPod(workload))
	if node != "" {
		w.EditPod(pod.Name, func(pod *corev1.Pod) { fixture.PodBuilder{Pod: pod}.On(node) })
	}
	return w.Pod(pod.Name)
}

// Pod returns the pod of this name, or nil.
func (w *World) Pod(name string) *corev1.Pod { return find(w.Pods, name) }

// ConfigMap returns the ConfigMap of this name, or nil.
func (w *World) ConfigMap(name string) *corev1.ConfigMap { return find(w.ConfigMaps, name) }

// EditNode replaces a node with a changed copy.
func (w *World) EditNode(name string, change func(*corev1.Node)) {
	node := w.Node(name).DeepCopy()
	change(node)
	w.PutNode(node)
}

// EditPod replaces a pod with a changed copy.
func (w *World) EditPod(name string, change func(*corev1.Pod)) {
	pod := w.Pod(name).DeepCopy()
	change(pod)
	w.PutPod(pod)
}

// Tenants returns the pods on a node, but for the DaemonSet's.
func (w *World) Tenants(node string) []*corev1.Pod {
	return w.PodsWhere(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node && !cluster.BelongsToNode(pod) })
}

// Running returns a workload's pods that are ready and not stopping.
func (w *World) Running(workload *Workload) []*corev1.Pod {
	return w.PodsWhere(func(pod *corev1.Pod) bool { return world.IsReady(pod) && pod.Labels["app"] == workload.Name })
}

// WorkloadOf returns a pod's workload, or nil.
func (w *World) WorkloadOf(pod *corev1.Pod) *Workload {
	if i := slices.IndexFunc(w.Workloads, func(workload *Workload) bool { return workload.Name == pod.Labels["app"] }); i >= 0 {
		return w.Workloads[i]
	}
	return nil
}

// Sent returns the writes of these verbs.
func (w *World) Sent(verbs ...Verb) []Call {
	return slices.DeleteFunc(slices.Clone(w.Writes), func(call Call) bool { return !slices.Contains(verbs, call.Verb) })
}

// syncBudgets comes before every read, since a test may set MinAvailable at any time.
func (w *World) syncBudgets() {
	for _, workload := range w.Workloads {
		if workload.budgeted == workload.MinAvailable {
			continue
		}
		workload.budgeted, w.PodDisruptionBudgets = workload.MinAvailable, slices.Clone(w.PodDisruptionBudgets)
		if workload.MinAvailable == 0 {
			world.Drop(&w.PodDisruptionBudgets, fixture.Namespace, workload.Name)
			continue
		}
		world.Put(&w.PodDisruptionBudgets, &policyv1.PodDisruptionBudget{
			ObjectMeta: fixture.Meta("PodDisruptionBudget", workload.Name),
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": workload.Name}},
				MinAvailable: new(intstr.FromInt(workload.MinAvailable)),
			},
		})
	}
}

// find ignores namespaces.
func find[T metav1.Object](list []T, name string) (found T) {
	if i := slices.IndexFunc(list, func(object T) bool { return object.GetName() == name }); i >= 0 {
		return list[i]
	}
	return found
}

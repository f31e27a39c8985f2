package shrink_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

const annotation = "cluster-autoscaler.kubernetes.io/"

type (
	parts  = []fixture.Part
	checks = []plan.Check
)

func clusterOf(s *cluster.State, pods []*corev1.Pod) simulator.Cluster {
	return simulator.Cluster{
		Nodes: s.Nodes, Pods: pods, Namespaces: s.Namespaces, CSINodes: s.CSINodes, CSIDrivers: s.CSIDrivers, StorageClasses: s.StorageClasses,
		PersistentVolumeClaims: s.PersistentVolumeClaims, PersistentVolumes: s.PersistentVolumes,
	}
}

// inputOf stands in for growth: it places the demand first fit, and adds no node.
func inputOf(t testing.TB, s *cluster.State) shrink.Input {
	t.Helper()
	in := shrink.Input{State: s, Workloads: demand.NewWorkloads(s, demand.DefaultConfig())}
	in.Assessment, _ = nodegroups.Assess(nodegroups.Input{Now: s.Now, Observations: s.NodeGroups, Nodes: s.Nodes}, nodegroups.Memory{}, nodegroups.DefaultConfig())
	in.Demand, _ = in.Workloads.Collect(nil, func(*corev1.Pod) time.Duration { return time.Minute })
	sim, err := simulator.New(clusterOf(s, in.Demand.Bound), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	in.Simulator = sim
	for _, g := range in.Assessment.Groups {
		for _, a := range g.Arriving {
			sim.AddNode(simulator.Machine(a.Machine))
		}
	}
	pool := sim.NewPool(sim.Nodes())
	for _, pod := range in.Demand.Pods {
		if pod.Replaces != nil {
			sim.RemovePod(pod.Replaces)
		}
		if node := pool.Place(pod.Pod); node != nil {
			in.Placed = append(in.Placed, shrink.Placed{Pod: pod, Node: node.Name()})
		}
	}
	return in
}

// world plans one state after another, with its memory going through JSON between them.
type world struct {
	t       testing.TB
	elapsed time.Duration
	config  shrink.Config
	memory  shrink.Memory
	edit    func(*shrink.Input)
}

func newWorld(t testing.TB) *world { return &world{t: t, config: shrink.DefaultConfig()} }

func (w *world) at(elapsed time.Duration) *world {
	w.elapsed = elapsed
	return w
}

func (w *world) now() time.Time { return fixture.Now().Add(w.elapsed) }

func (w *world) plan(p ...fixture.Part) outcome {
	w.t.Helper()
	state := fixture.State(p...)
	state.Now = w.now()
	in := inputOf(w.t, state)
	if w.edit != nil {
		w.edit(&in)
	}
	before := fingerprint(in, w.memory)
	result, next := shrink.Plan(in, w.memory, w.config)
	equal(w.t, "the simulator and the memory given", fingerprint(in, w.memory), before)
	data, err := json.Marshal(next)
	w.memory = shrink.Memory{}
	if err != nil || json.Unmarshal(data, &w.memory) != nil {
		w.t.Fatalf("memory does not survive JSON: %v", err)
	}
	return outcome{result}
}

func fingerprint(in shrink.Input, memory shrink.Memory) []string {
	lines := []string{fmt.Sprint(memory)}
	for _, node := range in.Simulator.Nodes() {
		line := fmt.Sprint(node.Name(), " ", node.Requested(corev1.ResourceCPU))
		for _, pod := range node.Pods() {
			line += " " + string(pod.UID)
		}
		lines = append(lines, line)
	}
	return lines
}

type outcome struct{ shrink.Result }

func (o outcome) removed() []string {
	var names []string
	for _, down := range o.ScaleDowns {
		names = append(names, down.Node)
	}
	return names
}

func (o outcome) after() map[string]time.Duration {
	waits := map[string]time.Duration{}
	for _, down := range o.ScaleDowns {
		waits[down.Node] = time.Duration(down.After)
	}
	return waits
}

func (o outcome) kept(node string) checks {
	var all checks
	for _, kept := range o.KeptNodes {
		for _, r := range kept.Reasons {
			if kept.Node == node {
				all = append(all, r.Check)
			}
		}
	}
	return all
}

func group() fixture.GroupBuilder            { return fixture.Group("g", "4", "16Gi") }
func member(name string) fixture.NodeBuilder { return fixture.Node(name, "4", "16Gi").In("g") }

// refuge is an unmanaged node with room for anything.
func refuge() fixture.NodeBuilder { return fixture.Node("refuge", "64", "256Gi") }

func app(name, cpu, node string) fixture.PodBuilder {
	return fixture.Pod(name).Requests(cpu, "").On(node).OwnedBy("ReplicaSet", "app").Label("app", "app")
}

func budget(name string, change func(*policyv1.PodDisruptionBudget)) fixture.Part {
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: fixture.Meta("PodDisruptionBudget", name)}
	pdb.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}}
	change(pdb)
	return fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.PodDisruptionBudgets, pdb) })
}

func allowing(n int32) func(*policyv1.PodDisruptionBudget) {
	return func(pdb *policyv1.PodDisruptionBudget) {
		pdb.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DisruptionsAllowed: n, ExpectedPods: 20, DesiredHealthy: 10, CurrentHealthy: 10 + n}
	}
}

func minAvailable(amount string) func(*policyv1.PodDisruptionBudget) {
	return func(pdb *policyv1.PodDisruptionBudget) { pdb.Spec.MinAvailable = new(intstr.Parse(amount)) }
}

func maxUnavailable(amount string) func(*policyv1.PodDisruptionBudget) {
	return func(pdb *policyv1.PodDisruptionBudget) { pdb.Spec.MaxUnavailable = new(intstr.Parse(amount)) }
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

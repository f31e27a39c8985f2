package nodegroups_test

import (
	"encoding/json"
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

const gpu = "nvidia.com/gpu"

// TestMain seeds the property tests. -rapid.seed=0 on the command line picks a new seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// world assesses one state after another. Between them its memory goes through
// JSON, so every test also shows that a restart forgets nothing.
type world struct {
	t       testing.TB
	now     time.Time
	config  nodegroups.Config
	memory  nodegroups.Memory
	daemons []*corev1.Pod
	last    nodegroups.Assessment
}

func newWorld(t testing.TB) *world {
	return &world{t: t, now: fixture.Now(), config: nodegroups.DefaultConfig()}
}

func inputOf(s *cluster.State) nodegroups.Input {
	return nodegroups.Input{
		Now: s.Now, Observations: s.NodeGroups, GPULabel: s.GPULabel, Nodes: s.Nodes, Pods: s.Pods,
		CSINodes: s.CSINodes, CSIDrivers: s.CSIDrivers, StorageClasses: s.StorageClasses, PersistentVolumes: s.PersistentVolumes,
		ResourceSlices: s.ResourceSlices, ResourceClaimTemplates: s.ResourceClaimTemplates,
	}
}

// at moves the clock to some time after the start.
func (w *world) at(d time.Duration) *world {
	w.now = fixture.Now().Add(d)
	return w
}

// see assesses the parts, and returns the first group.
func (w *world) see(parts ...fixture.Part) nodegroups.Group {
	w.t.Helper()
	w.assess(inputOf(fixture.State(parts...)))
	if len(w.last.Groups) == 0 {
		return nodegroups.Group{}
	}
	return w.last.Groups[0]
}

func (w *world) assess(in nodegroups.Input) {
	w.t.Helper()
	in.Now, in.DaemonPods = w.now, w.daemons
	before := encode(w.t, in, w.memory)
	var next nodegroups.Memory
	w.last, next = nodegroups.Assess(in, w.memory, w.config)
	if encode(w.t, in, w.memory) != before {
		w.t.Fatal("Assess modified its input or memory")
	}
	data, err := json.Marshal(next)
	w.memory = nodegroups.Memory{}
	if err != nil || json.Unmarshal(data, &w.memory) != nil {
		w.t.Fatalf("memory does not survive JSON: %v", err)
	}
}

func encode(t testing.TB, in nodegroups.Input, memory nodegroups.Memory) string {
	data, err := json.Marshal([]any{in, memory})
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (w *world) order(from, add int) { w.memory = w.memory.Ordered("g", from, add, w.now) }

func (w *world) warned(code nodegroups.WarningCode) bool {
	return slices.ContainsFunc(w.last.Warnings, func(warning nodegroups.Warning) bool { return warning.Code == code })
}

func group() fixture.GroupBuilder { return fixture.Group("g", "4", "16Gi") }

func undeclared() fixture.GroupBuilder {
	return group().With(func(o *nodegroups.Observation) { o.Template = nil })
}

func member(name string) fixture.NodeBuilder { return fixture.Node(name, "4", "16Gi").In("g") }

// bornAt is a member that registered some time after the start.
func bornAt(name string, d time.Duration) fixture.NodeBuilder { return member(name).Age(-d) }

func instances(list ...cloudprovider.Instance) func(*nodegroups.Observation) {
	return func(o *nodegroups.Observation) { o.Instances, o.InstancesListed = list, true }
}

func machine(name string) cloudprovider.Instance {
	return cloudprovider.Instance{ID: "fixture://" + name, State: cloudprovider.InstanceRunning}
}

func failed(name string) cloudprovider.Instance {
	return cloudprovider.Instance{ID: "fixture://" + name, Error: &cloudprovider.LaunchError{Code: "NoCapacity", Message: "sold out", OutOfResources: true}}
}

// seeWithTarget overrides the size after fixture.State has raised it to the members.
func (w *world) seeWithTarget(size int, parts ...fixture.Part) nodegroups.Group {
	w.t.Helper()
	state := fixture.State(parts...)
	state.NodeGroups[0].TargetSize = size
	w.assess(inputOf(state))
	return w.last.Groups[0]
}

func amount(t nodegroups.Template, name corev1.ResourceName) string {
	q := t.Node.Status.Allocatable[name]
	return q.String()
}

func causes(g nodegroups.Group) []nodegroups.ClosureCause {
	var all []nodegroups.ClosureCause
	for _, c := range g.Closed {
		all = append(all, c.Cause)
	}
	return all
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

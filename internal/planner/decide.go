// Package planner makes one plan for pods and nodes. Decide does no I/O, reads
// no clock and breaks every tie, so the dry run, the controller and the replay
// get the same plan from the same input.
package planner

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Decide returns what Tandem would do now, and the memory for the next call.
// What is then done about the plan enters the memory through Record.
func Decide(state *cluster.State, memory Memory, config Config) (*plan.Plan, Memory) {
	p, memory, _ := DecideAndAsk(state, memory, config)
	return p, memory
}

// DecideAndAsk is Decide, and also returns what the plan would have asked the gRPC expander.
func DecideAndAsk(state *cluster.State, memory Memory, config Config) (*plan.Plan, Memory, []provision.Question) {
	d := &decision{state: state, memory: memory, config: config}
	var p *plan.Plan
	if err := d.run(d, func() error {
		d.shrunk, d.memory.Shrink = shrink.Plan(d.shrinkInput(), d.memory.Shrink, config.Shrink)
		d.memory.Operations = d.shrunk.Operations
		p = d.plan()
		return nil
	}); err != nil {
		return failedPlan(state, err), memory, nil
	}
	return p, d.memory, d.questions()
}

// phases are those in which a plan for now, a *decision, differs from one for the peak.
type phases interface {
	collectDemand()
	cluster() simulator.Cluster
	fitAndGrow()
}

// run is the pipeline of every command. It calls conclude with the demand placed in the simulation.
func (d *decision) run(q phases, conclude func() error) (err error) {
	d.assessCapacity()
	q.collectDemand()
	if d.sim, err = simulator.New(q.cluster(), d.config.Scheduler); err != nil {
		return err
	}
	defer d.sim.Close()
	q.fitAndGrow()
	return conclude()
}

// decision carries each phase's result to the next.
type decision struct {
	state  *cluster.State
	memory Memory
	config Config
	// tolerated has the reservations that each pending pod is admitted to, which state no longer shows.
	tolerated map[types.UID][]string

	workloads   *demand.Workloads
	assessment  nodegroups.Assessment
	costs       map[string]float64
	priced      bool
	spotGroups  map[string]bool
	demand      demand.Demand
	sim         *simulator.Simulator
	provisioner *provision.Provisioner
	grown       grow.Result
	gangs       []plan.Gang
	nodes       []plan.Node
	leaving     []plan.Node
	shrunk      shrink.Result
}

func (d *decision) assessCapacity() {
	if d.workloads == nil {
		d.state, d.tolerated = d.state.WithoutReservations()
		d.workloads = demand.NewWorkloads(d.state, d.config.Demand)
	}
	s := d.state
	d.assessment, d.memory.Groups = nodegroups.Assess(nodegroups.Input{
		Now: s.Now, Observations: s.NodeGroups, GPULabel: s.GPULabel,
		Nodes: s.Nodes, Pods: s.Pods, DaemonPods: d.workloads.DaemonPods(),
		CSINodes: s.CSINodes, CSIDrivers: s.CSIDrivers, StorageClasses: s.StorageClasses, PersistentVolumes: s.PersistentVolumes,
		ResourceSlices: s.ResourceSlices, ResourceClaimTemplates: s.ResourceClaimTemplates,
	}, d.memory.Groups, d.config.Groups)
	d.costs, d.priced = provision.Costs(d.assessment.Groups)
	d.spotGroups = grow.SpotGroups(d.assessment)
}

func (d *decision) collectDemand() {
	d.memory.Demand = d.workloads.Watch(d.memory.Demand)
	d.demand, d.memory.Autoscalers = d.workloads.Collect(d.memory.Autoscalers, d.leadTime)
}

// leadTime is the longest boot time among the groups that the pod may run in,
// since any of them may be the one that is ordered.
func (d *decision) leadTime(pod *corev1.Pod) time.Duration {
	var longest time.Duration
	for _, group := range d.assessment.Groups {
		if group.BootTime > longest && slices.ContainsFunc(group.Templates, func(t nodegroups.Template) bool { return simulator.Selects(pod, t.Node) }) {
			longest = group.BootTime
		}
	}
	if longest == 0 {
		return d.config.Groups.DefaultBootTime
	}
	return longest
}

// usableNodes may take pods now.
func (d *decision) usableNodes() []*simulator.Node {
	return slices.DeleteFunc(d.sim.Nodes(), func(node *simulator.Node) bool { return d.assessment.StateOf(node.Name()) != nodegroups.NodeReady })
}

func (d *decision) fitAndGrow() {
	d.takeOutLeavingNodes()
	d.provisioner = grow.NewProvisioner(d.state, provision.Input{
		Simulator: d.sim, Groups: provision.GroupsOf(d.assessment, d.costs), Limits: grow.Limits(d.state, d.assessment, d.config.Grow),
		Config: d.config.Grow.Config, OutOfTime: d.config.OutOfTime,
	})
	defer d.prepareForDemand()()
	d.grown, d.memory.Grow = d.growWithGangs(grow.Input{
		State: d.state, Assessment: d.assessment, Demand: d.demand, Operations: d.memory.Operations, Index: d.workloads.Index,
		Provisioner: d.provisioner, Usable: d.usableNodes(), Tolerated: d.tolerated,
	}, d.memory.Grow, d.config.Grow)
	d.memory.Operations = d.grown.Operations
	d.nodes = d.nodeFills()

	// Until they are evicted, these pods are still what their nodes hold.
	for _, displaced := range d.grown.Displaced {
		if d.sim.RemovePod(displaced.Placeholder) {
			d.sim.AddPod(displaced.Pod, d.sim.Node(displaced.Pod.Spec.NodeName))
		}
	}
}

func (d *decision) shrinkInput() shrink.Input {
	in := shrink.Input{
		State: d.state, Assessment: d.assessment, Workloads: d.workloads, Demand: d.demand, Operations: d.memory.Operations,
		Simulator: d.sim, Provisioner: d.provisioner, Steered: d.config.Grow.Steer, Costs: d.costs, Growing: map[string]int{}, OutOfTime: d.config.OutOfTime,
		Unhelpful: d.memory.Grow.Unhelpful(d.state.Now), Placed: make([]shrink.Placed, 0, len(d.grown.Placed)),
	}
	for _, placed := range d.grown.Placed {
		list := &in.Placed
		if placed.Pod.Urgency == demand.Spare {
			list = &in.Spare
		}
		*list = append(*list, shrink.Placed{Pod: placed.Pod, Node: placed.Slot.Node.Name(), New: placed.Slot.State == plan.NodeNew})
	}
	for _, up := range d.grown.ScaleUps {
		in.Growing[up.NodeGroup] = up.Add
	}
	return in
}

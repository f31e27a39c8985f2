package faultsim

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
)

// invariant is a promise of the controller.
type invariant string

const (
	podsEvicted     invariant = "no node is deleted while it holds a pod"
	budgetsKept     invariant = "no disruption budget is exceeded"
	groupsBounded   invariant = "no group leaves its bounds"
	replicasBounded invariant = "no workload leaves its bounds"
	boughtOnce      invariant = "no demand is bought twice"
	leaderOnly      invariant = "only the Lease's holder writes"
	cordonsKept     invariant = "no operator's cordon is lifted"
	noPanic         invariant = "nothing panics"

	podsRun       invariant = "in the end every pod runs"
	noTaintLeft   invariant = "in the end no taint is left"
	noWaste       invariant = "in the end no empty node is left"
	nothingFlaps  invariant = "in the end nothing flaps"
	metricsObeyed invariant = "in the end the replicas follow the metric"
)

type violation struct {
	invariant invariant
	detail    string
}

// loadSettled is how long after the storm the last late call has landed, and an autoscaler has found its level.
const loadSettled = 3 * time.Minute

const deletionRequested = "tandem.autoscaling/deletion-requested"

// judge checks the invariants against the world itself, never against the controller's view of it.
type judge struct {
	s         *simulation
	violation *violation

	// bounds holds each group's true minimum and maximum.
	bounds map[string][2]int
	// facts holds, by the time that each order was sent, the cluster that its plan was about.
	facts   map[time.Time]*cluster.State
	ordered []order
	// meantFor has an entry for every order that was sent, whatever became of it.
	meantFor map[sentOrder][]operation.Workload
	// uncounted holds the machines that a planner cannot be sure of until they register: those
	// that the cloud launched by itself, and those that were booting when the leader's clock was off.
	uncounted sets.Set[*worldtest.Machine]
	// doubted is when each machine was last one that a planner could fairly do without.
	doubted map[*worldtest.Machine]time.Time
	// slipped holds the pods that were bound to a closed node, and when.
	slipped  map[string]time.Time
	cordoned sets.Set[string]

	// restlessAt is when the controller last changed something, or something was last amiss.
	restlessAt time.Time
	// shrunk is set once a working node has been removed under a settled load.
	shrunk bool
	// lowestCost is the least that the machines have cost since the storm while every pod ran, and cheapenedAt when that was reached.
	lowestCost  float64
	cheapenedAt time.Time
}

func newJudge(s *simulation) judge {
	bounds := map[string][2]int{}
	for _, g := range s.Groups {
		bounds[g.Name] = [2]int{g.Min, g.Max}
	}
	return judge{
		s: s, bounds: bounds, facts: map[time.Time]*cluster.State{}, uncounted: sets.New[*worldtest.Machine](),
		doubted: map[*worldtest.Machine]time.Time{}, slipped: map[string]time.Time{}, cordoned: sets.New[string](),
		meantFor: map[sentOrder][]operation.Workload{},
	}
}

func (j *judge) fail(broken invariant, format string, args ...any) {
	if sought := j.s.sabotage.breaks; j.violation == nil && (sought == "" || sought == broken) {
		j.violation = &violation{broken, fmt.Sprintf(format, args...)}
		j.s.note("VIOLATED: %s: %s", broken, j.violation.detail)
	}
}

func (j *judge) onSend(call worldtest.Call, fate worldtest.Fate) {
	for _, hook := range j.s.onSend {
		hook(call)
	}
	if call.Verb.IsWrite() && call.Verb != worldtest.WriteLease && call.Process != j.s.Holder() {
		j.fail(leaderOnly, "%s, while the holder is %q", call, j.s.Holder())
	}
	if node := j.s.Node(call.Name); node != nil && (call.Verb == worldtest.GetNode || call.Verb == worldtest.UpdateNode) {
		// The node's removal may have begun, with the taint still on its way.
		machine, _ := j.s.MachineOf(node)
		j.doubt(machine, call.Sent.Add(fate.Delay))
	}
	if call.Verb == worldtest.IncreaseSize {
		j.facts[call.Sent] = j.s.replicas[call.Process].Facts
		j.noteMeaning(call)
	}
}

func (j *judge) beforeWrite(call worldtest.Call) {
	for _, hook := range j.s.onWrite {
		hook(call)
	}
	switch call.Verb {
	case worldtest.IncreaseSize:
		j.checkOrder(call)
	case worldtest.DeleteMachines:
		j.checkDeletion(call)
	case worldtest.DecreaseTarget:
		j.checkBounds(call, call.Count)
	case worldtest.PutScale:
		if call.Count < minAutoscaled || call.Count > maxReplicas {
			j.fail(replicasBounded, "%s", call)
		}
	case worldtest.Evict, worldtest.UpdateNode:
	default:
		return
	}
	j.restlessAt = time.Now()
	j.s.note("%s: %s %s %d %v", call.Process, call.Verb, call.Name, call.Count, call.Machines)
}

func (j *judge) checkBounds(call worldtest.Call, change int) {
	if after, bounds := j.s.Group(call.Name).Target()+change, j.bounds[call.Name]; after < bounds[0] || after > bounds[1] {
		j.fail(groupsBounded, "%s: that makes %d, with bounds %v", call, after, bounds)
	}
}

func (j *judge) checkDeletion(call worldtest.Call) {
	g, fewer := j.s.Group(call.Name), 0
	for _, id := range call.Machines {
		m := g.Machine(id)
		if m == nil || m.Going() {
			continue
		}
		fewer++
		// Nobody can know of a node that registers, or a pod that is forced on it, once the call has left.
		if node := j.s.Node(m.Name); node != nil && node.CreationTimestamp.Time.Before(lastChance(call)) {
			j.checkEmpty(call, node)
			j.shrunk = j.shrunk || call.Sent.After(j.s.calmAt.Add(loadSettled)) && !isFlawed(node) && !j.s.gangWaits() && !j.deletionInDoubt(call)
		}
	}
	j.checkBounds(call, -fewer)
}

// deletionInDoubt reports whether another node is closed for a deletion that did not happen. It is planned as gone, and will be back.
func (j *judge) deletionInDoubt(call worldtest.Call) bool {
	return slices.ContainsFunc(j.s.Nodes, func(node *corev1.Node) bool {
		machine, _ := j.s.MachineOf(node)
		return node.Annotations[deletionRequested] != "" && !machine.Going() && !slices.Contains(call.Machines, node.Spec.ProviderID)
	})
}

// lastChance is a call's departure, less the latency of the few reads that lead up to it.
func lastChance(call worldtest.Call) time.Time { return call.Sent.Add(-100 * time.Millisecond) }

func (j *judge) checkEmpty(call worldtest.Call, node *corev1.Node) {
	for _, pod := range j.s.Tenants(node.Name) {
		if pod.DeletionTimestamp != nil || j.slipped[pod.Name].After(lastChance(call)) {
			continue
		}
		if workload := j.s.WorkloadOf(pod); world.IsReady(pod) && len(j.s.Running(workload)) <= workload.MinAvailable {
			j.fail(budgetsKept, "%s: it holds %s, whose budget is spent", call, pod.Name)
		}
		j.fail(podsEvicted, "%s: it holds %s", call, pod.Name)
	}
}

// afterStep reports whether all has been well and still for long enough, or time is up.
func (j *judge) afterStep() (over bool) {
	j.takeStock()
	j.followMachines()
	for _, hook := range j.s.onStep {
		hook()
	}
	if j.s.stormy() {
		j.restlessAt = time.Now()
		return false
	}
	amiss, detail := j.unsettled()
	if amiss != "" {
		j.restlessAt = time.Now()
	}
	if amiss != podsRun {
		j.followCost()
	}
	if time.Since(j.s.calmAt) > settleTime && time.Since(j.cheapenedAt) > savingTime {
		if amiss == "" {
			amiss, detail = nothingFlaps, "the controller keeps writing"
		}
		j.fail(amiss, "%s", detail)
		return true
	}
	return time.Since(j.restlessAt) >= quietTime
}

func (j *judge) followCost() {
	cost := 0.0
	for _, g := range j.s.Groups {
		cost += g.Price * float64(g.Target())
	}
	if j.cheapenedAt.IsZero() || cost < j.lowestCost {
		j.lowestCost, j.cheapenedAt = cost, time.Now()
	}
}

func (j *judge) takeStock() {
	s := j.s
	for _, g := range s.Groups {
		for _, m := range g.Machines {
			if j.isDoubtful(m) {
				j.doubt(m, time.Now())
			}
		}
	}
	for name := range j.cordoned {
		if node := s.Node(name); node != nil && !node.Spec.Unschedulable {
			j.fail(cordonsKept, "node %s", name)
		}
	}
}

// unsettled names something that is not yet as it should end.
func (j *judge) unsettled() (invariant, string) {
	s := j.s
	for _, workload := range s.Workloads {
		if running := len(s.Running(workload)); running != int(s.ReplicasOf(workload)) {
			return podsRun, fmt.Sprintf("%s has %d of %d", workload.Name, running, s.ReplicasOf(workload))
		}
	}
	if s.autoscaled != nil {
		// Within the tolerance of a tenth, one replica more or less will do.
		if off := int(s.ReplicasOf(s.autoscaled)) - max(minAutoscaled, s.load/loadPerReplica); off < -1 || off > 1 {
			return metricsObeyed, fmt.Sprintf("%d replicas for a load of %d", s.ReplicasOf(s.autoscaled), s.load)
		}
	}
	for _, node := range s.Nodes {
		if slices.ContainsFunc(withoutFlaw(node).Spec.Taints, j.isLeftOver) || node.Spec.Unschedulable && !j.cordoned.Has(node.Name) {
			return noTaintLeft, fmt.Sprintf("node %s has %+v", node.Name, node.Spec)
		}
	}
	for _, node := range s.Nodes {
		if _, g := s.MachineOf(node); len(s.Tenants(node.Name)) == 0 && g.Target() > g.Min && j.bufferFits(node.Name) {
			return noWaste, "node " + node.Name
		}
	}
	if !j.bufferFits("") {
		return bufferKept, "some of its pods fit nowhere"
	}
	return "", ""
}

func isBeingRemoved(node *corev1.Node) bool { return cluster.HasTaint(node, drain.ToBeDeleted) }

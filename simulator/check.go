package simulator

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/tandem/tandem/simulator/internal/engine"
	"github.com/tandem/tandem/simulator/internal/topology"
)

// preFiltered is the outcome of some plugins' PreFilter for one pod.
type preFiltered struct {
	pod   *corev1.Pod
	state fwk.CycleState
	// steps leaves out the plugins that asked to be skipped.
	steps []step
}

type step struct {
	plugin *engine.Plugin
	// rejected is PreFilter's refusal of every node, and nodes its choice of some.
	rejected *fwk.Status
	nodes    sets.Set[string]
}

// preFilter runs the plugins against the engine's current view.
func (s *Simulator) preFilter(plugins []*engine.Plugin, pod *corev1.Pod) *preFiltered {
	p := &preFiltered{pod: pod, state: framework.NewCycleState(), steps: make([]step, 0, len(plugins))}
	for _, plugin := range plugins {
		next := step{plugin: plugin}
		if plugin.Pre != nil {
			result, status := plugin.Pre.PreFilter(s.engine.Context, p.state, pod, s.engine.View.Nodes)
			if status.IsSkip() {
				continue
			}
			if !status.IsSuccess() {
				next.rejected = status
			} else if !result.AllNodes() {
				next.nodes = result.NodeNames
			}
		}
		p.steps = append(p.steps, next)
	}
	return p
}

// refusals yields each plugin that turns the node down, with its status.
func (s *Simulator) refusals(p *preFiltered, info fwk.NodeInfo) iter.Seq2[string, *fwk.Status] {
	return func(yield func(string, *fwk.Status) bool) {
		for _, step := range p.steps {
			status := step.rejected
			switch {
			case status != nil:
			case step.nodes != nil && !step.nodes.Has(info.Node().Name):
				status = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "the pod names other nodes")
			default:
				status = step.plugin.Filter(s.engine.Context, p.state, p.pod, info)
			}
			if !status.IsSuccess() && !yield(step.plugin.Name(), status) {
				return
			}
		}
	}
}

func (s *Simulator) passes(p *preFiltered, info fwk.NodeInfo) bool {
	for range s.refusals(p, info) {
		return false
	}
	return true
}

// nodeFilter remembers the node plugins' verdicts, for all classes that ask the same of a node.
type nodeFilter struct {
	*preFiltered
	// asked and passed are indexed by node ID.
	asked, passed []bool
	look          *firstLook
}

// Selects says whether a pod's node selection and tolerations allow a node. It
// needs no simulation, and is a first look only.
func Selects(pod *corev1.Pod, node *corev1.Node) bool {
	match, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return match && topology.UntoleratedTaint(pod, node) == nil
}

// Suits says whether the node's labels, taints and features allow the class, whatever else is on it.
//
// Deprecated: use Selects for a first look, or Fits for the verdict.
func (s *Simulator) Suits(class *Class, node *Node) bool { return s.suits(class.nodeFilter, node) }

func (s *Simulator) suits(f *nodeFilter, node *Node) bool {
	if f.firstLook().rulesOut(node.Object()) {
		return false
	}
	id := node.entry.ID
	for len(f.asked) <= id {
		f.asked, f.passed = append(f.asked, false), append(f.passed, false)
	}
	if !f.asked[id] {
		f.asked[id], f.passed[id] = true, s.passes(f.preFiltered, node.bareInfo())
	}
	return f.passed[id]
}

// attempt is one pod being tried on nodes while the cluster stands still.
type attempt struct {
	sim   *Simulator
	pod   *corev1.Pod
	class *Class
	// claims is made when the first node gets that far.
	claims *preFiltered
}

func (s *Simulator) attempt(pod *corev1.Pod) attempt {
	return attempt{sim: s, pod: pod, class: s.classOf(pod)}
}

// stages yields the PreFilter outcomes that decide a node, the node plugins' aside, cheapest first.
func (a *attempt) stages(node *Node) iter.Seq[*preFiltered] {
	s, class := a.sim, a.class
	return func(yield func(*preFiltered) bool) {
		if !yield(class.shared) {
			return
		}
		if class.spread != nil && !yield(class.spread.current(s)) {
			return
		}
		if class.plugins.affinity != nil && !yield(class.affinity.forNode(s, class, node)) {
			return
		}
		// The claim plugins all skip a pod that has neither volumes nor devices.
		if class.traits.usesVolumes || class.traits.usesDevices {
			if a.claims == nil {
				s.volumes.ensureStores()
				plugins := class.plugins.volume
				if class.traits.usesDevices {
					plugins = class.plugins.claim
				}
				a.claims = s.preFilter(plugins, a.pod)
			}
			yield(a.claims)
		}
	}
}

// accepted is the plugins' verdict.
func (a *attempt) accepted(node *Node) bool {
	if !a.sim.suits(a.class.nodeFilter, node) {
		return false
	}
	for stage := range a.stages(node) {
		if !a.sim.passes(stage, a.sim.fullInfo(node)) {
			return false
		}
	}
	return true
}

// commit puts the pod on a node that has just accepted it, and reserves its volumes and devices.
func (a *attempt) commit(node *Node) {
	s := a.sim
	r := &resident{requests: a.class.traits.requests}
	r.Pod = a.pod
	s.admit(node, r)
	if a.claims == nil {
		return
	}
	for _, step := range a.claims.steps {
		switch reserver := step.plugin.Reserve; step.plugin.Name() {
		case names.VolumeBinding:
			if s.volumes.needsReservation(a.pod) {
				s.engine.Reserved = true
				r.volumes = &volumeReservation{s.engine.Context, reserver, a.claims.state, a.pod, node.Name()}
				r.volumes.make()
				s.onRevert(r.volumes.cancel)
			}
		case names.DynamicResources:
			s.engine.Reserved = true
			reserver.Reserve(s.engine.Context, a.claims.state, a.pod, node.Name())
			s.keepAllocations(r)
		}
	}
}

// Fits says whether every plugin accepts the pod on the node.
func (s *Simulator) Fits(pod *corev1.Pod, node *Node) bool {
	a := s.attempt(pod)
	return a.worthAsking(node) && a.accepted(node)
}

// Place puts the pod on the node if every plugin accepts it.
func (s *Simulator) Place(pod *corev1.Pod, node *Node) bool {
	a := s.attempt(pod)
	if !a.worthAsking(node) || !a.accepted(node) {
		return false
	}
	a.commit(node)
	return true
}

func (a *attempt) worthAsking(node *Node) bool {
	return node.entry.Live && node.hasRoom(&a.class.need)
}

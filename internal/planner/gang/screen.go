package gang

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// screening tries the candidates one after another, each on top of the sets before it.
type screening struct {
	*planner
	sim *simulator.Simulator
	// nodes are the usable ones, the arriving ones, and the new ones of earlier sets.
	nodes []*simulator.Node
	// queue has the other pods that have not had their turn.
	queue []demand.Pod
}

// screen admits or excludes every candidate. It leaves the simulation as it was.
func (p *planner) screen() {
	if !slices.ContainsFunc(p.sets, func(s *set) bool { return s.standing == candidate }) {
		return
	}
	sc := &screening{planner: p, sim: p.Provisioner.Simulator, nodes: provision.FullestFirst(p.Usable)}
	sc.queue = slices.DeleteFunc(orderingNothing(p.others), func(pod demand.Pod) bool { return pod.Urgency != demand.Needed })
	sc.sim.Try(func() bool {
		for _, group := range p.Assessment.Groups {
			for _, arrival := range group.Arriving {
				sc.nodes = append(sc.nodes, sc.sim.AddNode(simulator.Machine(arrival.Machine)))
			}
		}
		tried := false
		for _, s := range p.sets {
			switch {
			case s.standing == excluded:
			case s.standing != candidate:
				sc.keep(s)
			case tried && sc.outOfTime():
				s.standing, s.failure = excluded, &failure{postponed: true}
			default:
				tried = true
				sc.serveQueue(s.priority())
				sc.try(s)
			}
		}
		return false
	})
}

func (sc *screening) outOfTime() bool {
	return sc.Provisioner.OutOfTime != nil && sc.Provisioner.OutOfTime()
}

// serveQueue gives the room that exists to the pods that the scheduler would take before a set of this priority.
func (sc *screening) serveQueue(priority int32) {
	var due []demand.Pod
	sc.queue = slices.DeleteFunc(sc.queue, func(pod demand.Pod) bool {
		if corehelpers.PodPriority(pod.Pod) < priority {
			return false
		}
		due = append(due, pod)
		return true
	})
	if len(due) > 0 {
		sc.Provisioner.Provision(provision.Request{Pods: due, Nodes: sc.nodes})
	}
}

func (sc *screening) provision(s *set, domain string) provision.Result {
	request := provision.Request{Pods: s.podsIn(domain), Nodes: sc.nodes}
	if s.key != "" {
		request.Nodes = slices.DeleteFunc(slices.Clone(sc.nodes), func(node *simulator.Node) bool { return node.Object().Labels[s.key] != domain })
		request.Allows = func(o *provision.Offer) bool {
			return o.Template.Node.Labels[s.key] == domain && isCertain(o.Group, s.key)
		}
	}
	return sc.Provisioner.Provision(request)
}

// keep places a set in its domain for the rest of the screening.
func (sc *screening) keep(s *set) { sc.adopt(sc.provision(s, s.domain)) }

func (sc *screening) adopt(answer provision.Result) {
	for _, slot := range answer.Nodes {
		sc.nodes = append(sc.nodes, slot.Node)
	}
}

// try admits a set to its best domain, if that holds enough of its pods.
func (sc *screening) try(s *set) {
	s.standing = excluded
	domain, found := sc.bestDomain(s)
	if !found {
		s.noteFailure(&failure{reasons: sc.topologyReasons(s)})
		return
	}
	sc.sim.Try(func() bool {
		answer := sc.provision(s, domain)
		if count := s.count(answer.Placed); count < s.need {
			s.noteFailure(sc.failureOf(s, count, domain, s.pods, grow.Report(sc.State, sc.Provisioner, answer)))
			return false
		}
		s.standing, s.domain = admitted, domain
		sc.adopt(answer)
		return true
	})
}

// bestDomain is the one that holds the most pods, and of those the cheapest, and then the one that is ready soonest.
func (sc *screening) bestDomain(s *set) (best string, found bool) {
	domains := sc.domainsOf(s)
	if len(domains) == 1 {
		return domains[0], true
	}
	type score struct {
		placed, waiting int
		cost            float64
	}
	var top score
	for _, domain := range domains {
		var next score
		sc.sim.Try(func() bool {
			answer := sc.provision(s, domain)
			next = score{placed: s.count(answer.Placed), cost: answer.Cost}
			for _, placed := range answer.Placed {
				if !sc.isUsable(placed.Slot.Node.Name()) {
					next.waiting++
				}
			}
			return false
		})
		if !found || cmp.Or(top.placed-next.placed, cmp.Compare(next.cost, top.cost), next.waiting-top.waiting) < 0 {
			best, top, found = domain, next, true
		}
		if top == (score{placed: needed(s.pods)}) || sc.outOfTime() {
			break
		}
	}
	return best, found
}

// domainsOf returns the values of the set's key that are worth a trial, sorted. A set without a key has one, which is empty.
func (sc *screening) domainsOf(s *set) []string {
	if s.key == "" || s.fixed {
		return []string{s.domain}
	}
	// Where no node can be added, arithmetic rules most domains out. There may be one for each node.
	free := map[string]int64{}
	for _, node := range sc.nodes {
		if domain, labelled := node.Object().Labels[s.key]; labelled {
			free[domain] += node.Free(corev1.ResourceCPU)
		}
	}
	for _, domain := range s.tried {
		delete(free, domain)
	}
	least := s.leastCPU()
	maps.DeleteFunc(free, func(_ string, cpu int64) bool { return cpu < least })
	for _, group := range sc.Provisioner.Groups {
		if isCertain(group, s.key) && !slices.Contains(s.tried, group.Templates[0].Node.Labels[s.key]) {
			free[group.Templates[0].Node.Labels[s.key]] = 0
		}
	}
	return slices.Sorted(maps.Keys(free))
}

// leastCPU is what the smallest choice of enough of the set's pods asks for.
func (s *set) leastCPU() (sum int64) {
	asks := make([]int64, len(s.pods))
	for i, pod := range s.pods {
		asks[i] = simulator.Requests(pod.Pod).Get(corev1.ResourceCPU)
	}
	slices.Sort(asks)
	for _, ask := range asks[:s.need] {
		sum += ask
	}
	return sum
}

// isCertain reports whether all the nodes that a group may launch have one and the same value of a label.
func isCertain(group *provision.Group, key string) bool {
	if len(group.Templates) == 0 || key == corev1.LabelHostname {
		return false
	}
	first, labelled := group.Templates[0].Node.Labels[key]
	for _, template := range group.Templates {
		labelled = labelled && template.Node.Labels[key] == first && template.Node.Name != first
	}
	return labelled
}

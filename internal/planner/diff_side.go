package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// side is the cluster without the change, or with it.
type side struct {
	*settler
	// rate is the nodes' average cost for each unit of provision.SizeCost.
	rate         float64
	workloads    map[workloadKey]*workloadSize
	peak         plan.ClusterCost
	peakUnplaced []plan.Unplaced
}

type workloadKey struct{ namespace, owner string }

// keyOfWorkload takes a bare pod for a workload of its own.
func keyOfWorkload(pod *corev1.Pod, owner string) workloadKey {
	return workloadKey{pod.Namespace, cmp.Or(owner, "Pod/"+pod.Name)}
}

type workloadSize struct {
	plan.WorkloadSize
	size, peakSize float64
}

func (s *side) sizeOf(pod *corev1.Pod, owner string) *workloadSize {
	key := keyOfWorkload(pod, owner)
	if s.workloads[key] == nil {
		s.workloads[key] = &workloadSize{WorkloadSize: plan.WorkloadSize{PodRequests: describeSize(simulator.Requests(pod))}}
	}
	return s.workloads[key]
}

func (s *side) measure(input *cluster.State) error {
	s.workloads = map[workloadKey]*workloadSize{}
	if err := s.sizeForPeak(input); err != nil {
		return err
	}
	atPeak := s.findings
	if err := s.grow(s.countPods); err != nil {
		return err
	}
	err := s.shrink()
	s.findings = sortedFindings(input, s.findings, atPeak)
	return err
}

func (s *side) sizeForPeak(input *cluster.State) error {
	if err := CheckPeak(input); err != nil {
		return err
	}
	p := newPeak(input, Memory{}, s.config, CapacityOptions{Sizing: hpa.SizeAtTarget})
	return p.run(p, func() error {
		for _, pod := range p.demand.Pods {
			w := s.sizeOf(pod.Pod, pod.Owner)
			w.PeakReplicas, w.peakSize = w.PeakReplicas+1, w.peakSize+sizeOf(pod.Pod)
		}
		sizes := p.sizes()
		s.peak, s.peakUnplaced = p.totalCost(), sortedUnplaced(p.grown.Unplaced)
		s.findings = slices.Concat(p.demand.Findings, p.grown.Findings)
		for _, group := range p.assessment.Groups {
			if sizes[group.ID] > group.MaxSize {
				s.findings = append(s.findings, maxSizeTooSmall(&plan.GroupCapacity{Name: group.ID, MaxSize: group.MaxSize, NodesAtPeak: sizes[group.ID], NodesToSurvive: sizes[group.ID]}))
			}
		}
		return nil
	})
}

func (p *peak) totalCost() plan.ClusterCost {
	cost, sizes := plan.ClusterCost{Nodes: len(p.sim.Nodes())}, p.sizes()
	for _, group := range p.assessment.Groups {
		cost.Hourly = provision.RoundCost(cost.Hourly + p.costs[group.ID]*float64(sizes[group.ID]))
	}
	return cost
}

// exceedsPeak reports whether the settled cluster costs more than the peak does, packed afresh.
func (s *side) exceedsPeak() bool { return s.cost().Hourly > s.peak.Hourly }

// growToPeak sizes for the peak again, with no group below its settled size. The cluster
// does not shrink to meet a peak, and one group's waste must not hide another's growth.
func (s *side) growToPeak(input *cluster.State) error {
	floored, sizes := *input, s.sizes()
	floored.NodeGroups = slices.Clone(input.NodeGroups)
	for i := range floored.NodeGroups {
		group := &floored.NodeGroups[i]
		group.MinSize = max(group.MinSize, min(sizes[group.ID], group.MaxSize))
	}
	p := newPeak(&floored, Memory{}, s.config, CapacityOptions{Sizing: hpa.SizeAtTarget})
	return p.run(p, func() error {
		s.peak = p.totalCost()
		return nil
	})
}

// countPods counts those that run and those that are wanted, each once.
func (s *side) countPods(t *step) {
	count := func(pod *corev1.Pod, owner string) {
		w, requests := s.sizeOf(pod, owner), simulator.Requests(pod)
		w.Replicas++
		w.CPU += requests.Get(corev1.ResourceCPU)
		w.Memory += requests.Get(corev1.ResourceMemory)
		w.size += provision.SizeCost(requests.All())
	}
	superseded := sets.New[string]()
	for _, pod := range slices.Concat(t.demand.Pods, t.demand.Pinned) {
		count(pod.Pod, pod.Owner)
		if superseded.Insert(keyOf(pod.Pod)); pod.Replaces != nil {
			superseded.Insert(keyOf(pod.Replaces))
		}
	}
	for _, pod := range t.demand.Bound {
		if cluster.Active(pod) && !superseded.Has(keyOf(pod)) {
			count(pod, t.workloads.Owner(pod))
		}
	}
	var cost, size float64
	for _, group := range t.provisioner.Groups {
		if len(group.Offers) > 0 {
			weight := float64(group.Size) + 1e-6 // Groups count alike while none has a node.
			t.provisioner.WithNode(group.Offers[0], func(node *simulator.Node) { size += weight * provision.SizeCost(node.Capacity().All()) })
			cost += weight * group.Cost
		}
	}
	if size > 0 {
		s.rate = cost / size
	}
}

func (s *side) totals() plan.DiffSide {
	settled, peak := s.cost(), s.peak
	// A group may be above its maximum size.
	if s.exceedsPeak() {
		peak = settled
	}
	return plan.DiffSide{
		SettledHourly: settled.Hourly, SettledNodes: settled.Nodes, Unplaced: len(s.unplaced),
		PeakHourly: peak.Hourly, PeakNodes: peak.Nodes, PeakUnplaced: len(s.peakUnplaced),
	}
}

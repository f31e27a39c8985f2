package faultsim

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
	"github.com/tandem/tandem/nodegroups"
)

const notRepeated invariant = "no ordered node stays unused while the same order is repeated"

const (
	flawTaint     = "example.com/undeclared"
	timeToBeFound = 10 * time.Second
	// timeToLoseTaint is how long a new node's undeclared taint is taken for one that a controller is about to remove.
	timeToLoseTaint = time.Minute
)

// flaws make a node useless, in ways that neither its group's template nor its older members show.
func flaws() []func(*corev1.Node) {
	return []func(*corev1.Node){
		func(node *corev1.Node) { node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("240m") },
		func(node *corev1.Node) { node.Status.Allocatable[corev1.ResourceMemory] = resource.MustParse("512Mi") },
		func(node *corev1.Node) {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: flawTaint, Effect: corev1.TaintEffectNoSchedule})
		},
	}
}

func isFlawed(node *corev1.Node) bool {
	has := node.Status.Allocatable
	return has.Cpu().MilliValue() < 250 || has.Memory().Value() < 1<<30 || cluster.HasTaint(node, flawTaint)
}

func flawedNodes() feature {
	return feature{
		name: "a group whose new nodes hold no pod", oneIn: 6,
		begin: func(s *simulation, dice *rand.Rand) {
			// It is the cheapest, so it is tried first, and the others have room for everything.
			g, flaw := s.Groups[0], dice.IntN(len(flaws()))
			s.note("the new nodes of %s have flaw %d", g.Name, flaw)
			for i := range g.Templates {
				g.Templates[i].Node = g.Templates[i].Node.DeepCopy()
				flaws()[flaw](g.Templates[i].Node)
			}
			g.Max = 60
		},
		safeguards: map[string]sabotage{
			"banning an order that did not help": {
				breaks: notRepeated,
				prepare: func(s *simulation) {
					only(nil, nil)(s)
					s.AddDaemonSet()
					// The ban is for what no template learns, and a new revision discards what one has.
					s.onStep = append(s.onStep, func() {
						s.Groups[0].Declared = world.With(s.Groups[0].Declared, func(t *cloudprovider.Template) { t.Revision = time.Now().String() })
					})
				},
				// A change to a DaemonSet lifts every ban.
				distort: func(_ *simulation, state *cluster.State) {
					state.DaemonSets = edited(state.DaemonSets, func(set *appsv1.DaemonSet) { set.Generation = state.Now.Unix() })
				},
			},
		},
	}
}

// followMachines notes the ordered machines that were open to pods while those of their order waited, and took none.
func (j *judge) followMachines() {
	holding := world.PodsByNode(j.s.PodsWhere(func(pod *corev1.Pod) bool { return !cluster.BelongsToNode(pod) }))
	for _, g := range j.s.Groups {
		for _, m := range g.Machines {
			o, node := j.orderOf(g, m), j.s.Node(m.Name)
			switch {
			case o == nil || node == nil:
			case holding[m.Name] > 0:
				o.helped = true
			case cluster.HasTaint(node, flawTaint) && time.Since(m.BootsAt) < timeToBeFound+timeToLoseTaint:
			case o.idleAt.IsZero() && time.Since(m.BootsAt) >= timeToBeFound && !m.Going() && world.IsOpen(withoutFlaw(node)):
				o.idleAt = time.Now()
			}
		}
	}
}

func withoutFlaw(node *corev1.Node) *corev1.Node {
	return world.With(node, func(n *corev1.Node) {
		n.Spec.Taints = slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(t corev1.Taint) bool { return t.Key == flawTaint })
	})
}

// checkRepeat counts the group's earlier orders that brought only unused nodes while one pod waited.
// The cloud chooses a machine's zone, so a group gets a try for each of its zones.
func (j *judge) checkRepeat(call worldtest.Call, g *worldtest.Group, facts *cluster.State) {
	waiting := func(facts *cluster.State, pod *corev1.Pod) bool {
		then := world.Find(facts.Pods, pod.Namespace, pod.Name)
		// A gang's pods, and a request's, may well wait while nodes stand empty.
		return then != nil && then.UID == pod.UID && then.Spec.NodeName == "" && cluster.PodGroupOf(pod)+cluster.RequestOf(pod) == ""
	}
	for _, pod := range facts.Pods {
		inVain := 0
		for _, o := range j.ordered {
			unused := !o.helped && !o.idleAt.IsZero() && o.idleAt.Before(facts.Now)
			if unused && o.group == g && waiting(o.facts, pod) && waiting(facts, pod) && j.couldHelp(o, pod) {
				inVain++
			}
		}
		if inVain >= len(g.Templates) {
			j.fail(notRepeated, "%s: %s has waited through %d such orders, whose nodes took no pod", call, pod.Name, inVain)
		}
	}
}

// noteMeaning asks the saved memory which workloads an order is for.
func (j *judge) noteMeaning(call worldtest.Call) {
	var workloads []operation.Workload
	for _, o := range j.s.saved().Of(operation.Order, operation.Sent) {
		if o.Group == call.Name && o.Resize.Add == call.Count {
			workloads = append(workloads, o.Resize.Workloads...)
		}
	}
	j.meantFor[sentOrder{call.Sent, call.Name}] = workloads
}

// couldHelp reports whether nothing but a fault of an order's nodes would keep a pod off them.
func (j *judge) couldHelp(o order, pod *corev1.Pod) bool {
	// The nodes of a request, a gang or a buffer rightly stand empty.
	forPods := len(o.meantFor) == 0 || slices.ContainsFunc(o.meantFor, func(w operation.Workload) bool {
		kind, name, _ := strings.Cut(w.Owner, "/")
		return world.Scales(kind) && name != "gang"
	})
	return forPods && j.reachesVolumes(o.group, pod) && (len(pod.Spec.TopologySpreadConstraints) == 0 || !j.countedOnLostOrder(o.facts))
}

func (j *judge) reachesVolumes(g *worldtest.Group, pod *corev1.Pod) bool {
	for _, volume := range pod.Spec.Volumes {
		claim := world.Find(j.s.PersistentVolumeClaims, pod.Namespace, volume.PersistentVolumeClaim.ClaimName)
		bound := world.Find(j.s.PersistentVolumes, "", claim.Spec.VolumeName)
		if bound != nil && !slices.ContainsFunc(g.Templates, func(t nodegroups.Template) bool { return volumehelpers.CheckNodeAffinity(bound, t.Node.Labels) == nil }) {
			return false
		}
	}
	return true
}

// countedOnLostOrder reports whether a plan made or awaited an order that has brought no node. A spread may wait for that one's domain.
func (j *judge) countedOnLostOrder(facts *cluster.State) bool {
	for sent := range j.meantFor {
		planned := j.facts[sent.at]
		age := facts.Now.Sub(planned.Now)
		if age >= 0 && age <= j.s.options.Planner.Groups.MaxNodeProvisionTime && !slices.ContainsFunc(j.ordered, func(o order) bool {
			return o.facts == planned && o.group.Name == sent.group && (o.helped || !o.idleAt.IsZero())
		}) {
			return true
		}
	}
	return false
}

package grow

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

const (
	// firstBan doubles each time that the same order fails to help, up to longestBan.
	firstBan, longestBan = 30 * time.Minute, 24 * time.Hour
	// certain is the weight of evidence that starts a ban.
	certain = 3
	maxBans = 1000
	// maxAgents is how many pods of no known workload may be taken to come with every node.
	maxAgents = 3
)

// BanCause is how an order failed to help.
type BanCause string

// The causes of a Ban.
const (
	// DidNotFit bans one group for the pods of one shape.
	DidNotFit BanCause = "didNotFit"
	// NeverAppeared bans every group for the pods of one workload that do not exist yet.
	NeverAppeared BanCause = "neverAppeared"
)

// Ban keeps an order that did not help from being made again. It covers the
// causes that no template or forecast knows of.
type Ban struct {
	Cause BanCause `json:"cause"`
	// Subject is the pods' shape, or their workload as NAMESPACE/KIND/NAME.
	Subject string `json:"subject"`
	Group   string `json:"group"`
	Message string `json:"message"`
	// Order is the last that added to the Evidence, so that none counts twice.
	Order    operation.ID `json:"order"`
	Evidence int          `json:"evidence"`
	// Pod is the one that did not fit. Weak evidence adds up only while the same pod waits.
	Pod string `json:"pod,omitempty"`
	// Times counts the bans so far. The last lasts from Since to Until.
	Times int       `json:"times,omitempty"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Setup digests what shapes the group's nodes. A change may be the cure, and lifts the ban.
	Setup string `json:"setup,omitempty"`
}

// Unhelpful returns the groups that are banned because their nodes did not hold some pods.
func (m Memory) Unhelpful(now time.Time) (groups map[string]bool) {
	for _, ban := range m.Bans {
		if ban.Cause == DidNotFit && now.Before(ban.Until) {
			put(&groups, ban.Group, true)
		}
	}
	return groups
}

// recallBans returns the bans that still hold, or that the next would be longer for.
func (h *history) recallBans() []Ban {
	return slices.DeleteFunc(slices.Clone(h.memory.Bans), func(ban Ban) bool {
		setup, known := h.setupOf(ban.Group)
		return h.now.Sub(ban.Until) > longestBan || ban.Until.Sub(h.now) > longestBan || ban.Cause == DidNotFit && known && ban.Setup != setup
	})
}

// setupOf digests a group's declared node and the DaemonSets. Known is false while the group cannot be read.
func (h *history) setupOf(group string) (setup string, known bool) {
	hash := fnv.New32a()
	for _, o := range h.State.NodeGroups {
		if o.ID != group || o.ReadError != "" {
			continue
		}
		if known = true; o.Template != nil && o.Template.Node != nil {
			node := o.Template.Node
			_, _ = fmt.Fprint(hash, node.Status.Allocatable.Cpu(), node.Status.Allocatable.Memory(), len(node.Spec.Taints))
		}
	}
	for _, set := range h.State.DaemonSets {
		_, _ = fmt.Fprint(hash, set.UID, set.Generation)
	}
	return fmt.Sprintf("%08x", hash.Sum32()), known
}

func (h *history) findBan(cause BanCause, subject, group string) int {
	return slices.IndexFunc(h.bans, func(ban Ban) bool {
		return ban.Cause == cause && ban.Subject == subject && (ban.Group == group || cause == NeverAppeared)
	})
}

func (h *history) activeBan(cause BanCause, subject, group string) *Ban {
	if i := h.findBan(cause, subject, group); i >= 0 && h.now.Before(h.bans[i].Until) {
		return &h.bans[i]
	}
	return nil
}

// addEvidence adds one order's evidence, and starts the ban once there is enough.
func (h *history) addEvidence(next Ban) {
	i := h.findBan(next.Cause, next.Subject, next.Group)
	if i < 0 && len(h.bans) < maxBans {
		i, h.bans = len(h.bans), append(h.bans, Ban{})
	}
	if i < 0 || h.bans[i].Order == next.Order || h.now.Before(h.bans[i].Until) {
		return
	}
	if next.Times, next.Since, next.Until = h.bans[i].Times, h.now, h.now; next.Pod == h.bans[i].Pod {
		next.Evidence += h.bans[i].Evidence
	}
	if next.Evidence >= certain {
		next.Until = h.now.Add(min(firstBan<<min(max(next.Times, 0), 6), longestBan))
		next.Times++
	}
	h.bans[i] = next
}

// clearBan forgets the evidence against orders that have now been seen to help.
func (h *history) clearBan(cause BanCause, subject, group string) {
	if i := h.findBan(cause, subject, group); i >= 0 {
		h.bans = slices.Delete(h.bans, i, i+1)
	}
}

// checkFit bans a group for pods that fit its template, and none of the nodes that it launched for them.
func (h *history) checkFit(batches []*provision.Batch) {
	for _, b := range batches {
		if b.Left() == 0 {
			continue
		}
		var accused []Ban
		fitted := map[string]bool{}
		for _, p := range h.dealt[b] {
			slot, node := p.holder, h.orderedAs[p.holder]
			if node == nil || node.Name == "" || fitted[slot.Group] {
				continue
			}
			evidence, why, judged := h.misfit(b, slot)
			if fitted[slot.Group] = judged && evidence == 0; evidence > 0 {
				accused = append(accused, Ban{
					Cause: DidNotFit, Subject: h.keys.shapeOf(b), Group: slot.Group, Order: node.order, Evidence: evidence, Pod: lastPodKey(b),
					Message: fmt.Sprintf("node %s was ordered for pods such as %s, and they do not fit it: %s", node.Name, lastPodKey(b), why),
				})
			}
		}
		for _, ban := range accused {
			if !fitted[ban.Group] {
				ban.Setup, _ = h.setupOf(ban.Group)
				h.addEvidence(ban)
			}
		}
	}
}

// misfit weighs the evidence that the next node of the slot's group would not hold the batch's
// pods either. Pods that merely got to the node first are none, so they are taken off it.
func (h *history) misfit(b *provision.Batch, slot *provision.Slot) (evidence int, why string, judged bool) {
	sim, pod := h.Provisioner.Simulator, b.Pods[b.Placed].Pod
	sim.Try(func() bool {
		node := slot.Node
		if slot.Arrival != nil {
			node = sim.AddNode(simulator.Machine(slot.Arrival.Machine))
		}
		if judged = sim.Fits(pod, node); judged || isOutOfOrder(node, b.Class) {
			return false
		}
		// A pod of no known workload that is younger than the node may come with every node.
		var possibleAgents []*corev1.Pod
		for _, bound := range node.Pods() {
			switch w := h.Index.ControllerOf(bound); {
			case h.Index.TiedToNode(bound):
			case b.Urgency == demand.Spare && shapeOf(bound) == shapeOf(pod):
				sim.RemovePodFrom(bound, node.Name()) // It is what the buffer is for.
			case cluster.RequestOf(bound) != "" || cluster.PodGroupOf(bound) != "":
				sim.RemovePodFrom(bound, node.Name()) // It is part of a job, whatever made it.
			case len(possibleAgents) < maxAgents && (w == nil || w.Object == nil) && bound.Spec.NodeName != "" && !bound.CreationTimestamp.Before(&node.Object().CreationTimestamp):
				possibleAgents = append(possibleAgents, bound)
			default:
				sim.RemovePodFrom(bound, node.Name())
			}
		}
		refusals := sim.Refusals(pod, node, "the node")
		if judged = len(refusals) == 0; judged || !h.fitsTemplate(pod, slot.Group, cluster.ZoneOf(node.Object())) {
			return false
		}
		for _, suspect := range possibleAgents {
			sim.RemovePod(suspect)
		}
		if evidence, why, judged = certain, refusals[0].Message, true; sim.Fits(pod, node) {
			evidence = 1
		}
		return false
	})
	return evidence, why, judged
}

// isOutOfOrder reports a fault of this one machine, which the group's own backoff deals with.
func isOutOfOrder(node *simulator.Node, class *simulator.Class) bool {
	for name, amount := range class.Needs().All() {
		if amount > 0 && node.Allocatable(name) == 0 {
			return true
		}
	}
	spec := node.Object().Spec
	return spec.Unschedulable || slices.ContainsFunc(spec.Taints, func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
}

func (h *history) fitsTemplate(pod *corev1.Pod, groupID, zone string) (fits bool) {
	for _, group := range h.Provisioner.Groups {
		for _, offer := range group.Offers {
			if group.ID == groupID && (len(group.Offers) == 1 || offer.Template.Zone == zone) {
				h.Provisioner.WithNode(offer, func(node *simulator.Node) { fits = fits || h.Provisioner.Simulator.Fits(pod, node) })
			}
		}
	}
	return fits
}

func (h *history) Refuses(b *provision.Batch, group *provision.Group) *plan.Reason {
	if len(h.bans) == 0 {
		return nil
	}
	if ban := h.activeBan(DidNotFit, h.keys.shapeOf(b), group.ID); ban != nil {
		return new(ban.reason())
	}
	return nil
}

func (ban Ban) reason() plan.Reason {
	reason := plan.Reason{
		Check: plan.CheckOrderDidNotHelp, Message: fmt.Sprintf("%s; the order is not repeated before %s", ban.Message, ban.Until.UTC().Format(time.RFC3339)),
		Remedy: "find what takes the room on the group's new nodes, or sets them apart from its template",
	}
	if ban.Cause == NeverAppeared {
		reason.Remedy = "find why the pods were not created; those that exist still get nodes"
	}
	return reason
}

// banFindings has one finding for each ban in force.
func (h *history) banFindings() (findings []plan.Finding) {
	for _, ban := range h.bans {
		if reason := ban.reason(); h.now.Before(ban.Until) {
			findings = append(findings, plan.Finding{Code: plan.OrderDidNotHelp, Severity: plan.SeverityWarning, Object: ban.Group, Message: reason.Message, Remedy: reason.Remedy})
		}
	}
	return findings
}

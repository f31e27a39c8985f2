package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Explain makes the same plan as Decide, and says why it treats one pod, node or workload
// as it does. The subject is pod/NAMESPACE/NAME, node/NAME or KIND/[NAMESPACE/]NAME.
func Explain(state *cluster.State, memory Memory, config Config, text string) (*plan.Explanation, error) {
	s, err := parseSubject(text)
	if err != nil {
		return nil, fmt.Errorf("cannot explain %q: it %w", text, err)
	}
	d := &decision{state: state, memory: memory, config: config}
	e := &plan.Explanation{APIVersion: plan.APIVersion, Kind: plan.KindExplanation, Subject: text, Skipped: listed(state.Skipped)}
	if err := d.run(d, func() error {
		switch key := s.namespace + "/" + s.name; s.kind {
		case subjectNode:
			return d.explainNode(e, s.name)
		case subjectPod:
			err := d.explainPod(e, key)
			e.Subject, e.Answer = subjectPod+"/"+key, e.Answer+d.preemptionNote(key)+d.bufferNote(key)
			return err
		}
		if kind, isGang := gangKindOf(s.kind); isGang {
			return d.explainGang(e, kind, cmp.Or(s.namespace, corev1.NamespaceDefault)+"/"+s.name)
		}
		return d.explainWorkload(e, s)
	}); err != nil {
		return nil, err
	}
	e.Groups, e.Checks, e.Moves, e.Remedies = listed(e.Groups), listed(e.Checks), listed(e.Moves), listed(e.Remedies)
	return e, nil
}

func (d *decision) explainNode(e *plan.Explanation, name string) error {
	name, err := d.nodeCalled(name)
	if err != nil {
		return err
	}
	node := d.sim.Node(name)
	if e.Subject = subjectNode + "/" + name; node == nil {
		e.Answer = name + " is being removed."
		return nil
	}
	groupID := d.assessment.GroupOf(name)
	if at := slices.IndexFunc(d.grown.Nodes, func(f *provision.Slot) bool { return f.Node == node }); at >= 0 {
		groupID = d.grown.Nodes[at].Group
		for _, placed := range d.grown.Placed {
			if placed.Slot.Node == node {
				e.Moves = append(e.Moves, plan.Move{Pod: keyOf(placed.Pod.Pod), Node: name})
			}
		}
		e.Answer = fmt.Sprintf("%s is %s, and %d of the plan's pods go there.", name, whereItIs(d.grown.Nodes[at].State, groupID), len(e.Moves))
	} else {
		verdict := shrink.Explain(d.shrinkInput(), d.memory.Shrink, d.config.Shrink, name)
		e.Answer, e.Checks, e.Moves, e.Remedies = verdict.Answer, verdict.Checks, verdict.Moves, verdict.Remedies
	}
	if group := d.assessment.Group(groupID); group != nil {
		for _, template := range group.Templates {
			if len(group.Templates) == 1 || template.Zone == cluster.ZoneOf(node.Object()) {
				e.Groups = append(e.Groups, plan.GroupVerdict{NodeGroup: groupID, Zone: template.Zone, Fits: true, Checks: []plan.CheckResult{}, Template: valuesOf(template)})
			}
		}
	}
	return nil
}

func whereItIs(state plan.NodeState, group string) string {
	switch state {
	case plan.NodeNew:
		return "a node that this plan orders from " + group
	case plan.NodeArriving:
		return "a node on its way from " + group
	}
	return "a node that has room now"
}

func keyOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func (d *decision) explainPod(e *plan.Explanation, key string) error {
	wanted := slices.Concat(d.demand.Pods, d.demand.Pinned)
	at := slices.IndexFunc(wanted, func(pod demand.Pod) bool { return keyOf(pod.Pod) == key })
	if at < 0 {
		return d.explainOtherPod(e, key)
	}
	pod := wanted[at].Pod
	var reasons []plan.Reason
	e.Answer = key + " has room on its own node."
	if at := slices.IndexFunc(d.grown.Unplaced, func(u plan.Unplaced) bool { return u.Pod == key }); at >= 0 {
		reasons = d.grown.Unplaced[at].Reasons
		e.Answer = key + " cannot be placed."
	}
	if at := slices.IndexFunc(d.grown.Placed, func(p provision.Placement) bool { return p.Pod.Pod == pod }); at >= 0 {
		placed := d.grown.Placed[at]
		e.Answer = fmt.Sprintf("%s goes to %s, %s.", key, placed.Slot.Node.Name(), whereItIs(placed.Slot.State, placed.Slot.Group))
		e.Moves = []plan.Move{{Pod: key, Node: placed.Slot.Node.Name()}}
		// The pod must not be in its own way.
		bound := *pod
		bound.Spec.NodeName = placed.Slot.Node.Name()
		d.sim.RemovePod(&bound)
	}

	present := d.usableNodes()
	e.Checks = []plan.CheckResult{{
		Check: plan.CheckPresentNodes, Message: d.sim.NewPool(present).Summary(pod),
		Passed: slices.ContainsFunc(present, func(node *simulator.Node) bool { return d.sim.Fits(pod, node) }),
	}}
	for _, reason := range reasons {
		if reason.NodeGroup == "" {
			e.Checks = append(e.Checks, plan.CheckResult{Check: reason.Check, Message: reason.Message})
		}
	}
	for _, group := range d.provisioner.Groups {
		e.Groups = append(e.Groups, d.verdictsOf(group, pod, reasons)...)
	}
	e.Remedies = remediesOf(reasons)
	return nil
}

func (d *decision) explainOtherPod(e *plan.Explanation, key string) error {
	at := slices.IndexFunc(d.state.Pods, func(pod *corev1.Pod) bool { return keyOf(pod) == key })
	if at < 0 {
		return fmt.Errorf("there is no pod %q in the input or the plan; `-o yaml` lists the names of pods that do not exist yet", key)
	}
	pod := d.state.Pods[at]
	node := cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		e.Answer = key + " has finished and needs no node."
	case pod.DeletionTimestamp != nil:
		e.Answer = key + " is being deleted."
	case node != "":
		e.Answer = fmt.Sprintf("%s has a node, %s. Explain node/%s to see whether that stays.", key, node, node)
	case len(pod.Spec.SchedulingGates) > 0:
		e.Answer = fmt.Sprintf("%s waits for the scheduling gate %s, so no node is planned for it.", key, pod.Spec.SchedulingGates[0].Name)
	default:
		e.Answer = key + " does not trigger growth: it is expendable, younger than its scale-up delay, or left to another scheduler."
	}
	return nil
}

// verdictsOf runs every plugin on a new node in each of the group's zones, and adds the plan's other reasons.
func (d *decision) verdictsOf(group *provision.Group, pod *corev1.Pod, reasons []plan.Reason) []plan.GroupVerdict {
	plugins := d.sim.PluginsFor(pod)
	policy := []plan.CheckResult{}
	for _, reason := range reasons {
		if reason.NodeGroup == group.ID && !slices.Contains(plugins, string(reason.Check)) {
			policy = append(policy, plan.CheckResult{Check: reason.Check, Message: reason.Message})
		}
	}
	if len(group.Templates) == 0 {
		return []plan.GroupVerdict{{NodeGroup: group.ID, Checks: policy, Template: []plan.TemplateValue{}}}
	}
	verdicts := make([]plan.GroupVerdict, len(group.Templates))
	for i, offer := range group.Offers {
		verdict := plan.GroupVerdict{NodeGroup: group.ID, Zone: offer.Template.Zone, Template: valuesOf(offer.Template)}
		d.provisioner.WithNode(offer, func(node *simulator.Node) {
			refusals := d.sim.Refusals(pod, node, "a new node")
			verdict.Fits = len(refusals)+len(policy) == 0
			for _, plugin := range plugins {
				check := plan.CheckResult{Check: plan.Check(plugin), Passed: true, Message: d.sim.Margin(plugin, pod, node, "a new node")}
				if at := slices.IndexFunc(refusals, func(r simulator.Refusal) bool { return r.Plugin == plugin }); at >= 0 {
					check.Passed, check.Message = false, refusals[at].Message
				}
				verdict.Checks = append(verdict.Checks, check)
			}
		})
		verdict.Checks = append(verdict.Checks, policy...)
		verdicts[i] = verdict
	}
	return verdicts
}

func valuesOf(template nodegroups.Template) []plan.TemplateValue {
	values := []plan.TemplateValue{}
	for _, value := range template.Values() {
		values = append(values, plan.TemplateValue(value))
	}
	return values
}

// remediesOf gives one remedy for each group, all its reasons' together, the groups that need fewest changes first.
func remediesOf(reasons []plan.Reason) []string {
	var groups []string
	changes := map[string][]string{}
	for _, reason := range reasons {
		if _, seen := changes[reason.NodeGroup]; !seen {
			groups = append(groups, reason.NodeGroup)
		}
		changes[reason.NodeGroup] = append(changes[reason.NodeGroup], cmp.Or(reason.Remedy, "resolve this: "+reason.Message))
	}
	slices.SortStableFunc(groups, func(a, b string) int { return len(changes[a]) - len(changes[b]) })
	remedies := make([]string, len(groups))
	for i, group := range groups {
		remedies[i] = strings.Join(changes[group], ", and ")
		if group != "" {
			remedies[i] = "for " + group + ": " + remedies[i]
		}
	}
	return remedies
}

package shrink

import (
	"fmt"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
)

// Verdict is every scale-down check's answer for one node.
type Verdict struct {
	// Answer is the outcome in one line.
	Answer string
	Checks []plan.CheckResult
	// Moves says where each of the node's pods would go; an empty node means nowhere.
	Moves    []plan.Move
	Remedies []string
}

// Explain makes the same plan as Plan, and reports on one registered node in full,
// however busy it is.
func Explain(in Input, memory Memory, config Config, node string) Verdict {
	p := newPlanner(in, memory, config)
	p.focus = node
	p.run(true)
	c := p.byName[node]
	if c == nil {
		return verdictOn(node, nil, []plan.Reason{outOfReach(in.Assessment, node)})
	}
	var reasons []plan.Reason
	if !c.removed {
		reasons = p.reasonsOf(c)
	}
	if !config.Enabled {
		reasons = append(reasons, plan.Reason{Check: plan.CheckScaleDownDisabled, Message: "--scale-down-enabled is off", Remedy: "set --scale-down-enabled=true"})
	}
	if health := in.Assessment.Health; !health.Healthy {
		reasons = append(reasons, plan.Reason{Check: plan.CheckClusterHealth, Message: health.Message, Remedy: "mend or remove the unready nodes"})
	}
	v := verdictOn(node, passes(c), reasons)
	v.Moves = c.plannedMoves()
	if len(reasons) == 0 {
		v.Answer = fmt.Sprintf("node %s is %s, and can go now", node, c.cause())
		if c.after > 0 {
			v.Answer = fmt.Sprintf("node %s is %s, and can go in %s", node, c.cause(), c.after)
		}
		if c.replacement != nil {
			v.Answer = fmt.Sprintf("node %s can be consolidated in %s", node, c.after)
		}
		if c.waitsFor != "" {
			v.Answer += " at the earliest; it waits for " + c.waitsFor
		}
		if c.replacement != nil {
			v.Answer += ": " + c.replacement.message
		}
	}
	return v
}

func outOfReach(a nodegroups.Assessment, node string) plan.Reason {
	switch state := a.StateOf(node); {
	case a.GroupOf(node) == "":
		return plan.Reason{Check: plan.CheckNodeGroup, Message: "it is in no node group that Tandem manages", Remedy: "add its group to those that Tandem manages"}
	case state == nodegroups.NodeBeingDeleted:
		return plan.Reason{Check: plan.CheckNodeGroup, Message: "it is already being removed"}
	case state == nodegroups.NodeSuspended:
		return plan.Reason{Check: plan.CheckNodeGroup, Message: "it is suspended, and is left to whatever suspended it"}
	}
	return plan.Reason{Check: plan.CheckUnready, Message: "it is still starting", Remedy: "wait for it to start, or to miss its deadline"}
}

// verdictOn lists the failed checks, and then the others.
func verdictOn(node string, passed []plan.CheckResult, reasons []plan.Reason) Verdict {
	var v Verdict
	for _, r := range reasons {
		v.Checks = append(v.Checks, plan.CheckResult{Check: r.Check, Message: r.Message})
		if r.Remedy != "" && !slices.Contains(v.Remedies, r.Remedy) {
			v.Remedies = append(v.Remedies, r.Remedy)
		}
		passed = slices.DeleteFunc(passed, func(c plan.CheckResult) bool { return c.Check == r.Check })
	}
	v.Checks = append(v.Checks, passed...)
	if len(reasons) > 0 {
		v.Answer = fmt.Sprintf("node %s is not planned for removal: %s", node, reasons[0].Message)
	}
	if len(reasons) > 1 {
		v.Answer += fmt.Sprintf(" (and %s)", words.Count(len(reasons)-1, "more reason"))
	}
	return v
}

// passes words each check for the case that it is met.
func passes(c *candidate) []plan.CheckResult {
	pass := func(check plan.Check, message string) plan.CheckResult {
		return plan.CheckResult{Check: check, Passed: true, Message: message}
	}
	results := []plan.CheckResult{
		pass(plan.CheckUtilization, c.utilization.String()),
		pass(plan.CheckScaleDownDisabled, "scale-down is not switched off for it"),
		pass(plan.CheckScaleInProtection, "its machine is not protected"),
		pass(plan.CheckMinSize, fmt.Sprintf("group %s has a target of %d and a minimum of %d", c.group.ID, c.group.TargetSize, c.group.MinSize)),
		pass(plan.CheckClusterMinimum, "the cluster keeps its minimum resources"),
		pass(plan.CheckAwaitedPods, "no pending or forecast pod is planned for it"),
		pass(plan.CheckRollout, "none of its pods is part of a rollout"),
		pass(plan.CheckNotReplicated, "no pod is kept for lack of a controller"),
		pass(plan.CheckSystemPod, "no system pod keeps it"),
		pass(plan.CheckNotSafeToEvict, "no pod forbids its eviction"),
		pass(plan.CheckLocalStorage, "no local data keeps it"),
		pass(plan.CheckPodDisruptionBudget, "the budgets allow its evictions"),
	}
	// A node that an earlier check stopped may never have been simulated.
	if len(c.moves)+len(c.placed) == len(c.evict) {
		results = append(results, pass(plan.CheckNoPlaceToMove, "other nodes have room for its "+words.Count(len(c.evict), "pod")))
	}
	return results
}

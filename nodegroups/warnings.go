package nodegroups

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups/internal/learn"
	"github.com/tandem/tandem/nodegroups/internal/ledger"
)

// mismatchShare is how far below the prediction an amount may be without a warning.
// The template is corrected however small the difference.
const mismatchShare = 0.005

func warnings(c *cluster, a Assessment, runs []*groupRun) []Warning {
	var all []Warning
	if !a.Health.Healthy {
		all = append(all, Warning{WarnClusterUnhealthy, "cluster", "nothing is scaled: " + a.Health.Message,
			"mend or remove the unready nodes, or raise --ok-total-unready-count or --max-total-unready-percentage"})
	}
	for i, g := range runs {
		all = append(all, closureWarnings(a.Groups[i])...)
		for _, notice := range g.Notices {
			all = append(all, Warning{Code: WarningCode(notice.Code), Object: g.ID, Message: notice.Message})
		}
		if differences := g.differences(); len(differences) > 0 {
			all = append(all, Warning{WarnTemplateMismatch, g.ID, "its real nodes differ from the prediction: " + strings.Join(differences, "; "),
				"correct the group's declaration, or the configuration of its nodes"})
		}
		if n := g.requests.Count(func(r ledger.Request) bool { return r.Late && g.mayBeForeign(r) }); n > 0 {
			all = append(all, Warning{WarnForeignMachines, g.ID,
				"has never had a node in this cluster, so Tandem leaves alone its " + words.Count(n, "unregistered machine"),
				"narrow the discovery if the group is another cluster's; otherwise mend or delete the machines"})
		}
		all = append(all, g.neverStartedWarnings()...)
	}
	return append(all, unguardedWarnings(c, runs)...)
}

func closureWarnings(g Group) []Warning {
	var all []Warning
	for _, closure := range g.Closed {
		w := Warning{Object: g.ID, Message: "takes no orders: " + closure.Message}
		switch closure.Cause {
		case ClosedBackoff:
			w.Code, w.Remedy = WarnGroupBackoff, "check the group's quota and launch settings, or offer the same pods another group"
		case ClosedUnhealthy:
			w.Code, w.Remedy = WarnGroupUnhealthy, "mend or remove its broken nodes"
		case ClosedUnreadable:
			w.Code, w.Remedy = WarnGroupUnreadable, "check the provider's rights and connection"
		case ClosedNoTemplate:
			w.Code, w.Remedy = WarnNoTemplate, "declare the cpu and memory of its nodes, or give it one node to learn from"
		default:
			continue // The provider's own notice says it.
		}
		all = append(all, w)
	}
	return all
}

// differences words how the corrected template is worse than the one first expected.
func (g *groupRun) differences() []string {
	if len(g.templates) == 0 {
		return nil
	}
	t := g.templates[0]
	expected := maps.Clone(t.prediction.Status.Allocatable)
	if g.Template != nil {
		maps.Copy(expected, declaredAllocatable(g.Template.Node))
	}
	var differences []string
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		want, got := expected[name], t.Node.Status.Allocatable[name]
		if got.AsApproximateFloat64() < want.AsApproximateFloat64()*(1-mismatchShare) && !learn.IsSplit(name, t.Node.Status.Allocatable) {
			differences = append(differences, fmt.Sprintf("%s is %s, not %s", name, got.String(), want.String()))
		}
	}
	if g.Template != nil {
		differences = append(differences, g.undeclared(t)...)
	}
	if mismatch := g.memory.Miss; mismatch != nil {
		differences = append(differences, describeMismatch(mismatch)...)
	}
	return differences
}

func (g *groupRun) undeclared(t Template) []string {
	var differences []string
	for _, driver := range slices.Sorted(maps.Keys(g.Template.AttachLimits)) {
		if limit, known := t.AttachLimit(driver); known && limit < g.Template.AttachLimits[driver] {
			differences = append(differences, fmt.Sprintf("%s attaches %d volumes, not %d", driver, limit, g.Template.AttachLimits[driver]))
		}
	}
	for _, taint := range t.prediction.Spec.Taints {
		if !hasTaint(g.Template.Node.Spec.Taints, taint) {
			differences = append(differences, "all carry the undeclared taint "+taint.ToString())
		}
	}
	for _, taint := range g.taints.Lasting(g.Template.Node.Spec.Taints) {
		if g.passes(taint) && !slices.Contains(g.Template.StartupTaints, taint.Key) {
			differences = append(differences, "none carries the declared taint "+taint.ToString())
		}
	}
	return differences
}

func describeMismatch(mismatch *learn.Mismatch) []string {
	var differences []string
	for _, key := range slices.Sorted(maps.Keys(mismatch.Labels)) {
		if value := mismatch.Labels[key]; value == "" {
			differences = append(differences, fmt.Sprintf("%s came without label %s", mismatch.Node, key))
		} else {
			differences = append(differences, fmt.Sprintf("%s came with label %s=%s", mismatch.Node, key, value))
		}
	}
	for _, taint := range mismatch.Taints {
		differences = append(differences, fmt.Sprintf("%s came with taint %s", mismatch.Node, taint.ToString()))
	}
	return differences
}

// neverStartedWarnings names the nodes that are past their deadline and still lack a device or keep a startup taint.
func (g *groupRun) neverStartedWarnings() []Warning {
	var all []Warning
	for _, m := range g.members {
		lacks := ""
		switch {
		case m.young || m.Fault != "" || m.state == NodeBeingDeleted || m.node.CreationTimestamp.Time.Before(g.memory.RevisedAt):
		case m.StartupTaint != "":
			lacks = "removal of taint " + m.StartupTaint
		default:
			lacks = g.missingDevice(m.node)
		}
		if lacks != "" {
			all = append(all, Warning{WarnNodeNeverStarted, m.node.Name,
				fmt.Sprintf("is over %s old and still waits for %s, so it no longer counts as arriving", g.startupTime, lacks),
				"check the agent or device plugin that should run on it"})
		}
	}
	return all
}

// unguardedWarnings finds the drivers whose limit the real scheduler ignores on a
// new node, because nothing keeps pods off it until the driver has registered.
func unguardedWarnings(c *cluster, runs []*groupRun) []Warning {
	var all []Warning
	for _, name := range c.survey.Names() {
		if driver := c.survey.Driver(name); !driver.Used || driver.Required {
			continue
		}
		var exposed []string
		for _, g := range runs {
			if g.hasLimit(name) && !g.hasStartupTaint() {
				exposed = append(exposed, g.ID)
			}
		}
		if len(exposed) == 0 {
			continue
		}
		groups := exposed[0]
		if len(exposed) > 1 {
			groups += " and " + words.Count(len(exposed)-1, "other group")
		}
		all = append(all, Warning{WarnAttachLimitUnguarded, name,
			"on a new node of " + groups + ", the scheduler can place more volumes than fit before this driver registers its limit",
			"set preventPodSchedulingIfMissing on the CSIDriver, or start the nodes with the taint that the driver removes"})
	}
	return all
}

func (g *groupRun) hasLimit(driver string) bool {
	if len(g.templates) == 0 {
		return false
	}
	for _, d := range g.templates[0].CSINode.Spec.Drivers {
		if d.Name == driver {
			return d.Allocatable != nil
		}
	}
	return false
}

// hasStartupTaint takes any startup taint as a guard, since drivers name theirs freely.
func (g *groupRun) hasStartupTaint() bool {
	if g.memory.StartupTaints || len(g.config.StartupTaints)+len(g.config.StartupTaintPrefixes) > 0 {
		return true
	}
	return g.Template != nil && slices.ContainsFunc(g.Template.Node.Spec.Taints, func(t corev1.Taint) bool { return g.taints.IsStartup(t.Key) })
}

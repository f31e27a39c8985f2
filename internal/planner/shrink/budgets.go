package shrink

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// claim is what evicting some pods asks of the budgets.
type claim struct {
	evictions map[*cluster.Budget]int
	// overlaps are the refusals of pods that have more than one budget.
	overlaps []plan.Reason
}

func (r *Inspector) claim(pods []*corev1.Pod) claim {
	var c claim
	for _, pod := range pods {
		switch covering := r.workloads.BudgetsOf(pod); {
		case len(covering) > 1:
			c.overlaps = append(c.overlaps, plan.Reason{
				Check:   plan.CheckPodDisruptionBudget,
				Message: fmt.Sprintf("pod %s is under both %s and %s, and the Eviction API refuses such a pod", nameOf(pod), nameOf(covering[0]), nameOf(covering[1])),
				Remedy:  "make the budgets' selectors disjoint",
			})
		case len(covering) == 1 && !covering[0].IsFree(pod):
			if c.evictions == nil {
				c.evictions = map[*cluster.Budget]int{}
			}
			c.evictions[covering[0]]++
		}
	}
	return c
}

func (r *Inspector) spend(c claim) {
	for one, n := range c.evictions {
		r.spent[one] += n
	}
}

// budgetRefusals lists the budgets that cannot meet a claim, after what has been spent.
func (r *Inspector) budgetRefusals(c claim) []plan.Reason {
	var reasons []plan.Reason
	for one, n := range c.evictions {
		if r.spent[one]+n <= one.Allowed {
			continue
		}
		reason := plan.Reason{
			Check:   plan.CheckPodDisruptionBudget,
			Message: fmt.Sprintf("PodDisruptionBudget %s allows %s, and the node needs %d", nameOf(one), words.Count(one.Allowed, "eviction"), n),
			Remedy:  fmt.Sprintf("let the budget allow %s, or add replicas", words.Count(n, "eviction")),
		}
		if n <= one.Allowed {
			reason.Message += fmt.Sprintf(" on top of the %d of other nodes", r.spent[one])
			reason.Remedy = "none is needed: the budget refills once those nodes have gone"
		}
		reasons = append(reasons, reason)
	}
	slices.SortFunc(reasons, func(x, y plan.Reason) int { return strings.Compare(x.Message, y.Message) })
	return append(reasons, c.overlaps...)
}

// budgetFindings names the budgets that would allow no eviction even with every pod healthy.
func (r *Inspector) budgetFindings() []plan.Finding {
	var findings []plan.Finding
	for _, one := range r.workloads.Budgets() {
		message := fmt.Sprintf("it needs %d of its %s healthy, so a node that holds one can never be drained", one.Desired, words.Count(one.Expected, "pod"))
		switch spec := one.Spec; {
		case one.Frozen():
		case isAmount(spec.MaxUnavailable, "0", "0%") || isAmount(spec.MinAvailable, "100%"):
			message = "it lets no pod be unavailable, so a node that holds one can never be drained"
		default:
			continue
		}
		findings = append(findings, plan.Finding{
			Code: plan.PDBAllowsNoEviction, Severity: plan.SeverityWarning, Object: nameOf(one), Message: message,
			Remedy: "set maxUnavailable to 1 or more, or run more replicas than minAvailable",
		})
	}
	return findings
}

func isAmount(amount *intstr.IntOrString, spellings ...string) bool {
	return amount != nil && slices.Contains(spellings, amount.String())
}

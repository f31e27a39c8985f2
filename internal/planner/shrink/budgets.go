package shrink

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

const countPods = "give the budget a whole number in minAvailable"

// claim is what evicting some pods asks of the budgets.
type claim struct {
	// lasting counts those of the evictions whose pods will not be ready again while the drain goes on.
	evictions, lasting map[*cluster.Budget]int
	// overlaps are the refusals of pods that have more than one budget.
	overlaps []plan.Reason
	retries  retries
}

// spending counts what the nodes that go have been promised: each budget's evictions, and each Job's retries.
type spending struct {
	evictions map[*cluster.Budget]int
	retries   map[*batchv1.Job]int
}

func (s spending) clone() spending { return spending{maps.Clone(s.evictions), maps.Clone(s.retries)} }

func (r *Inspector) claim(pods []*corev1.Pod, waiting ...*corev1.Pod) claim {
	c := claim{retries: r.retriesOf(pods)}
	for _, pod := range pods {
		switch covering := r.workloads.BudgetsOf(pod); {
		case len(covering) > 1:
			c.overlaps = append(c.overlaps, plan.Reason{
				Check:   plan.CheckPodDisruptionBudget,
				Object:  nameOf(covering[0]),
				Message: fmt.Sprintf("pod %s is under both %s and %s, and the Eviction API refuses such a pod", nameOf(pod), nameOf(covering[0]), nameOf(covering[1])),
				Remedy:  "make the budgets' selectors disjoint",
			})
		case len(covering) == 1 && !covering[0].IsFree(pod) && !r.sparesBudget(pod, covering[0]):
			put(&c.evictions, covering[0], c.evictions[covering[0]]+1)
			if slices.Contains(waiting, pod) || r.workloads.ControllerOf(pod) == nil {
				put(&c.lasting, covering[0], c.lasting[covering[0]]+1)
			}
		}
	}
	return c
}

func (r *Inspector) spend(c claim) {
	for one, n := range c.evictions {
		put(&r.spent.evictions, one, r.spent.evictions[one]+n)
	}
	for job, pods := range c.retries {
		put(&r.spent.retries, job, r.spent.retries[job]+len(pods))
	}
}

// budgetRefusals lists the budgets that cannot meet a claim, after what has been spent. One
// spare eviction is enough for any number of pods, since each that is ready again gives it back.
func (r *Inspector) budgetRefusals(c claim) []plan.Reason {
	var reasons []plan.Reason
	for one, n := range c.evictions {
		n = min(n, c.lasting[one]+1)
		if r.spent.evictions[one]+n <= one.Allowed {
			continue
		}
		reason := plan.Reason{
			Check:   plan.CheckPodDisruptionBudget,
			Object:  nameOf(one),
			Message: fmt.Sprintf("PodDisruptionBudget %s allows %s, and the node needs %d", nameOf(one), words.Count(one.Allowed, "eviction"), n),
			Remedy:  fmt.Sprintf("let the budget allow %s, or add replicas", words.Count(n, "eviction")),
		}
		if n > 1 {
			reason.Message += " at once, since not all of its pods can run again before it is gone"
		}
		if one.Unscalable != "" {
			reason.Remedy = countPods
		}
		if n <= one.Allowed {
			reason.Message += fmt.Sprintf(" on top of the %d of other nodes", r.spent.evictions[one])
			reason.Remedy = "none is needed: the budget refills once those nodes have gone"
		}
		reasons = append(reasons, reason)
	}
	slices.SortFunc(reasons, func(x, y plan.Reason) int { return strings.Compare(x.Message, y.Message) })
	return slices.Concat(reasons, c.overlaps, exhaustedJobs(c.retries, r.spent.retries))
}

// budgetFindings names the budgets that would allow no eviction even with every pod healthy.
func (r *Inspector) budgetFindings() []plan.Finding {
	var findings []plan.Finding
	for _, one := range r.workloads.Budgets() {
		message := fmt.Sprintf("it needs %d of its %s healthy, so a node that holds one can never be drained", one.Desired, words.Count(one.Expected, "pod"))
		remedy := "set maxUnavailable to 1 or more, or run more replicas than minAvailable"
		switch spec := one.Spec; {
		case one.Unscalable != "":
			message, remedy = "it needs the replica count of "+one.Unscalable+", which has none, so it allows no eviction", countPods
		case one.Frozen():
		case isAmount(spec.MaxUnavailable, "0", "0%") || isAmount(spec.MinAvailable, "100%"):
			message = "it lets no pod be unavailable, so a node that holds one can never be drained"
		default:
			continue
		}
		if r.sparesAll(one) {
			continue
		}
		findings = append(findings, plan.Finding{
			Code: plan.PDBAllowsNoEviction, Severity: plan.SeverityWarning, Object: nameOf(one), Message: message,
			Remedy: remedy,
		})
	}
	return findings
}

func isAmount(amount *intstr.IntOrString, spellings ...string) bool {
	return amount != nil && slices.Contains(spellings, amount.String())
}

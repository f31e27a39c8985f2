package shrink

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// budget is a PodDisruptionBudget, and how much of it the plan has spent.
type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector

	expected, healthy, desired, allowed int
	// counted budgets have no status, so their pods were counted here.
	counted bool
	spent   int
}

// budgets finds a pod's budgets by its labels, without trying every selector.
type budgets struct {
	all     []*budget
	byLabel map[namespacedLabel][]*budget
	// general holds, by namespace, the budgets whose selector fixes no label's value.
	general map[string][]*budget
}

type namespacedLabel struct{ namespace, key, value string }

// newBudgets reads the state's budgets. Those with no status also count the pods
// that controllers have yet to create.
func newBudgets(state *cluster.State, missing []*corev1.Pod) *budgets {
	b := &budgets{byLabel: map[namespacedLabel][]*budget{}, general: map[string][]*budget{}}
	for _, pdb := range state.PodDisruptionBudgets {
		b.add(pdb)
	}
	if !slices.ContainsFunc(b.all, func(one *budget) bool { return one.counted }) {
		return b
	}
	for _, pod := range slices.Concat(state.Pods, missing) {
		if isFinished(pod) || pod.DeletionTimestamp != nil {
			continue
		}
		for _, one := range b.covering(pod) {
			one.count(pod)
		}
	}
	for _, one := range b.all {
		if one.counted {
			one.desired = one.desiredHealthy()
			one.allowed = max(0, one.healthy-one.desired)
		}
	}
	return b
}

func (b *budgets) add(pdb *policyv1.PodDisruptionBudget) {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil || pdb.Spec.Selector == nil {
		return // The Eviction API matches it with no pod either.
	}
	s := pdb.Status
	one := &budget{
		PodDisruptionBudget: pdb, selector: selector,
		expected: int(s.ExpectedPods), healthy: int(s.CurrentHealthy), desired: int(s.DesiredHealthy), allowed: int(s.DisruptionsAllowed),
	}
	blank := s.ObservedGeneration == 0 && len(s.Conditions) == 0 && one.expected+one.healthy+one.desired+one.allowed == 0
	// A stored budget with no status, or an old one, allows nothing until its controller catches up.
	one.counted = blank && pdb.Generation == 0
	if s.ObservedGeneration > 0 && s.ObservedGeneration < pdb.Generation {
		one.allowed = 0
	}
	b.all = append(b.all, one)
	if fixed := pdb.Spec.Selector.MatchLabels; len(fixed) > 0 {
		label := b.rarest(pdb.Namespace, fixed)
		b.byLabel[label] = append(b.byLabel[label], one)
	} else {
		b.general[pdb.Namespace] = append(b.general[pdb.Namespace], one)
	}
}

func (b *budgets) rarest(namespace string, fixed map[string]string) namespacedLabel {
	var best namespacedLabel
	for i, key := range slices.Sorted(maps.Keys(fixed)) {
		if label := (namespacedLabel{namespace, key, fixed[key]}); i == 0 || len(b.byLabel[label]) < len(b.byLabel[best]) {
			best = label
		}
	}
	return best
}

// covering returns the budgets that select a pod, sorted by name.
func (b *budgets) covering(pod *corev1.Pod) []*budget {
	if len(b.all) == 0 {
		return nil
	}
	found := slices.Clone(b.general[pod.Namespace])
	for key, value := range pod.Labels {
		found = append(found, b.byLabel[namespacedLabel{pod.Namespace, key, value}]...)
	}
	found = slices.DeleteFunc(found, func(one *budget) bool { return !one.selector.Matches(labels.Set(pod.Labels)) })
	slices.SortFunc(found, func(x, y *budget) int { return strings.Compare(x.Name, y.Name) })
	return found
}

func (b *budget) count(pod *corev1.Pod) {
	if !b.counted {
		return
	}
	b.expected++
	if pod.Spec.NodeName != "" && !isUnready(pod) {
		b.healthy++
	}
}

// isUnready needs the pod to say so: one written by hand has no conditions.
func isUnready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	})
}

// desiredHealthy rounds as the disruption controller does. A budget that it could not read allows nothing.
func (b *budget) desiredHealthy() int {
	if b.Spec.MaxUnavailable != nil {
		if n, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, b.expected, true); err == nil {
			return max(0, b.expected-n)
		}
	} else if n, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, b.expected, true); err == nil {
		return n
	}
	return b.expected
}

// isFree reports whether the Eviction API lets an unready pod go without spending the budget.
func (b *budget) isFree(pod *corev1.Pod) bool {
	return isUnready(pod) && (ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow || b.healthy >= b.desired && b.desired > 0)
}

// claim is what evicting some pods asks of the budgets.
type claim struct {
	evictions map[*budget]int
	// overlaps are the refusals of pods that have more than one budget.
	overlaps []plan.Reason
}

func (b *budgets) claim(pods []*corev1.Pod) claim {
	var c claim
	for _, pod := range pods {
		switch covering := b.covering(pod); {
		case len(covering) > 1:
			c.overlaps = append(c.overlaps, plan.Reason{
				Check:   plan.CheckPodDisruptionBudget,
				Message: fmt.Sprintf("pod %s is under both %s and %s, and the Eviction API refuses such a pod", nameOf(pod), nameOf(covering[0]), nameOf(covering[1])),
				Remedy:  "make the budgets' selectors disjoint",
			})
		case len(covering) == 1 && !covering[0].isFree(pod):
			if c.evictions == nil {
				c.evictions = map[*budget]int{}
			}
			c.evictions[covering[0]]++
		}
	}
	return c
}

func (c claim) spend() {
	for one, n := range c.evictions {
		one.spent += n
	}
}

// refusals lists the budgets that cannot meet a claim, after what has been spent.
func (b *budgets) refusals(c claim) []plan.Reason {
	var reasons []plan.Reason
	for one, n := range c.evictions {
		if one.spent+n <= one.allowed {
			continue
		}
		r := plan.Reason{
			Check:   plan.CheckPodDisruptionBudget,
			Message: fmt.Sprintf("PodDisruptionBudget %s allows %s, and the node needs %d", nameOf(one), count(one.allowed, "eviction"), n),
			Remedy:  fmt.Sprintf("let the budget allow %s, or add replicas", count(n, "eviction")),
		}
		if n <= one.allowed {
			r.Message += fmt.Sprintf(" on top of the %d of other nodes", one.spent)
			r.Remedy = "none is needed: the budget refills once those nodes have gone"
		}
		reasons = append(reasons, r)
	}
	slices.SortFunc(reasons, func(x, y plan.Reason) int { return strings.Compare(x.Message, y.Message) })
	return append(reasons, c.overlaps...)
}

// findings names the budgets that would allow no eviction even with every pod healthy.
func (b *budgets) findings() []plan.Finding {
	var findings []plan.Finding
	for _, one := range b.all {
		message := fmt.Sprintf("it needs %d of its %s healthy, so a node that holds one can never be drained", one.desired, count(one.expected, "pod"))
		switch spec := one.Spec; {
		case one.expected > 0 && one.desired >= one.expected && one.allowed == 0:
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

// count writes a number with its noun.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

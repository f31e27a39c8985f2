package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// Budget is a PodDisruptionBudget, with the numbers that the Eviction API goes by.
type Budget struct {
	*policyv1.PodDisruptionBudget
	Expected, Healthy, Desired, Allowed int
	// Unscalable names a controller whose replica count the budget needs, and that has none.
	Unscalable string

	selector labels.Selector
	// lacking counts the pods that it would select, and that their controllers have yet to create.
	lacking int
}

// Frozen reports whether the budget would allow no eviction even with every pod healthy.
func (b *Budget) Frozen() bool { return b.Expected > 0 && b.Desired >= b.Expected && b.Allowed == 0 }

// IsFree reports whether the Eviction API lets an unready pod go without spending the budget.
func (b *Budget) IsFree(pod *corev1.Pod) bool {
	return IsUnready(pod) && (ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow || b.Healthy >= b.Desired && b.Desired > 0)
}

// Budgets returns the budgets in the State's order, but for those whose selector can match no pod.
func (x *Index) Budgets() []*Budget {
	var all []*Budget
	for _, name := range namespacesOf(x.state.PodDisruptionBudgets) {
		all = append(all, x.namespace(name).withBudgets().budgets...)
	}
	return all
}

// BudgetsOf returns the budgets that select a pod, sorted by name. The pod need not be in the State.
func (x *Index) BudgetsOf(pod *corev1.Pod) []*Budget {
	if len(x.state.PodDisruptionBudgets) == 0 {
		return nil
	}
	return x.namespace(pod.Namespace).withBudgets().covering(pod.Labels)
}

// CountBudget works out the status that the disruption controller would give one of the State's budgets.
func (x *Index) CountBudget(pdb *policyv1.PodDisruptionBudget) policyv1.PodDisruptionBudgetStatus {
	ns := x.namespace(pdb.Namespace).withBudgets()
	var counted Budget
	if budget, found := Find(ns.budgets, pdb.Namespace, pdb.Name); found {
		counted = *budget
		ns.count(&counted)
	}
	return policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: pdb.Generation,
		ExpectedPods:       int32(counted.Expected), CurrentHealthy: int32(counted.Healthy),
		DesiredHealthy: int32(counted.Desired), DisruptionsAllowed: int32(counted.Allowed),
	}
}

func (ns *namespace) withBudgets() *namespace {
	if ns.budgetsByTerm != nil {
		return ns
	}
	ns.budgetsByTerm = map[term][]*Budget{}
	for _, pdb := range InNamespace(ns.state.PodDisruptionBudgets, ns.name) {
		ns.addBudget(pdb)
	}
	if len(ns.budgets) == 0 {
		return ns
	}
	for _, w := range ns.withOwners().ordered {
		if !w.AnswersForPods() || w.Deleting() {
			continue
		}
		if lacking := w.Replicas() - w.ActivePods(); lacking > 0 {
			for _, budget := range ns.covering(w.Template.Labels) {
				budget.lacking += lacking
			}
		}
	}
	for _, budget := range ns.budgets {
		// A stored budget with no status, or an old one, allows nothing until its controller catches up.
		s := budget.Status
		if budget.Generation == 0 && s.ObservedGeneration == 0 && len(s.Conditions) == 0 && budget.Expected+budget.Healthy+budget.Desired+budget.Allowed == 0 {
			ns.count(budget)
		} else if meta.IsStatusConditionFalse(s.Conditions, policyv1.DisruptionAllowedCondition) && budget.Healthy == 0 {
			budget.Unscalable = ns.unscalable(budget)
		}
		if s.ObservedGeneration > 0 && s.ObservedGeneration < budget.Generation {
			budget.Allowed = 0
		}
	}
	return ns
}

// addBudget files a budget under the requirement whose labels have the fewest budgets so far.
func (ns *namespace) addBudget(pdb *policyv1.PodDisruptionBudget) {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil || pdb.Spec.Selector == nil {
		return // The Eviction API matches it with no pod either.
	}
	s := pdb.Status
	budget := &Budget{
		PodDisruptionBudget: pdb, selector: selector,
		Expected: int(s.ExpectedPods), Healthy: int(s.CurrentHealthy), Desired: int(s.DesiredHealthy), Allowed: int(s.DisruptionsAllowed),
	}
	ns.budgets = append(ns.budgets, budget)
	rarest, fewest := []term{{}}, -1
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		terms, filed := termsOf(requirement), 0
		for _, t := range terms {
			filed += len(ns.budgetsByTerm[t])
		}
		if terms != nil && (fewest < 0 || filed < fewest) {
			rarest, fewest = terms, filed
		}
	}
	for _, t := range rarest {
		ns.budgetsByTerm[t] = append(ns.budgetsByTerm[t], budget)
	}
}

func (ns *namespace) covering(set labels.Set) []*Budget {
	if len(ns.budgets) == 0 {
		return nil
	}
	found := slices.Clone(ns.budgetsByTerm[term{}])
	for key, value := range set {
		found = append(found, ns.budgetsByTerm[term{key: key, value: value}]...)
		found = append(found, ns.budgetsByTerm[term{key: key, anyValue: true}]...)
	}
	found = slices.DeleteFunc(found, func(b *Budget) bool { return !b.selector.Matches(set) })
	slices.SortFunc(found, func(a, b *Budget) int { return strings.Compare(a.Name, b.Name) })
	return found
}

func (ns *namespace) count(b *Budget) {
	b.Expected, b.Healthy = b.lacking, 0
	for _, pod := range ns.selected(b.selector) {
		if Active(pod) {
			// Its ReplicaSet counts a released pod's successor in its place.
			if !IsReleased(pod) {
				b.Expected++
			}
			if pod.Spec.NodeName != "" && !IsUnready(pod) {
				b.Healthy++
			}
		}
	}
	b.Desired = b.desiredHealthy()
	if b.Unscalable = ns.unscalable(b); b.Unscalable != "" {
		b.Desired = b.Expected
	}
	b.Allowed = max(0, b.Healthy-b.Desired)
}

// unscalable follows the disruption controller, which reads the controllers' scale
// for every budget but a whole minAvailable, and allows nothing if one has none.
func (ns *namespace) unscalable(b *Budget) string {
	if least := b.Spec.MinAvailable; b.Spec.MaxUnavailable == nil && (least == nil || least.Type == intstr.Int) {
		return ""
	}
	for _, pod := range ns.selected(b.selector) {
		if w := ns.controllerOf(pod); w != nil && w.ref.listedAs().name != "" && !w.ref.listedAs().scalable {
			return w.String()
		}
	}
	return ""
}

// desiredHealthy rounds as the disruption controller does. A budget that it could not read allows nothing.
func (b *Budget) desiredHealthy() int {
	if b.Spec.MaxUnavailable != nil {
		if n, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, b.Expected, true); err == nil {
			return max(0, b.Expected-n)
		}
	} else if n, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, b.Expected, true); err == nil {
		return n
	}
	return b.Expected
}

// IsUnready reports whether a pod says that it is pending or not ready.
func IsUnready(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status != corev1.ConditionTrue
	})
}

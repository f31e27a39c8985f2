package demand

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	quotacore "k8s.io/kubernetes/pkg/quota/v1/evaluator/core"

	"github.com/tandem/tandem/internal/cluster"
)

// Quotas admits new pods as the API server's ResourceQuota plugin would, and keeps count of them.
type Quotas struct {
	state *cluster.State
	// fromEmpty leaves out the pods that exist.
	fromEmpty    bool
	pods, claims quotav1.Evaluator
	byNamespace  map[string][]*allowance
}

// allowance is what is left of one ResourceQuota.
type allowance struct {
	quota *corev1.ResourceQuota
	left  corev1.ResourceList
}

// Quotas starts from what the State's pods and claims use.
func (w *Workloads) Quotas() *Quotas {
	return &Quotas{
		state: w.state, byNamespace: map[string][]*allowance{},
		// The evaluator reads the clock only for a pod that is being deleted, and is shown none.
		pods: quotacore.NewPodEvaluator(nil, nil), claims: quotacore.NewPersistentVolumeClaimEvaluator(nil),
	}
}

func (q *Quotas) clone() *Quotas {
	copied := *q
	copied.byNamespace = map[string][]*allowance{}
	for namespace, allowances := range q.byNamespace {
		for _, a := range allowances {
			copied.byNamespace[namespace] = append(copied.byNamespace[namespace], new(*a))
		}
	}
	return &copied
}

// Admit charges a pod and its new claims to their quotas, or charges nothing and says what
// refuses them. A running pod that the new one replaces, which may be nil, gives back its share.
func (q *Quotas) Admit(pod *corev1.Pod, claims []*corev1.PersistentVolumeClaim, replaces *corev1.Pod) (refusal string) {
	allowances := q.allowancesIn(pod.Namespace)
	charges := make([]corev1.ResourceList, len(allowances))
	for i, a := range allowances {
		charge := a.usageOf(q.pods, pod)
		if charge != nil {
			if err := q.pods.Constraints(quotav1.ResourceNames(a.left), pod); err != nil {
				return fmt.Sprintf("under ResourceQuota %s a pod %v", a.quota.Name, err)
			}
		}
		if replaces != nil && replaces.DeletionTimestamp == nil {
			charge = quotav1.Subtract(charge, a.usageOf(q.pods, replaces))
		}
		for _, claim := range claims {
			if _, exists := cluster.Find(q.state.PersistentVolumeClaims, claim.Namespace, claim.Name); !exists && !q.fromEmpty {
				charge = quotav1.Add(charge, a.usageOf(q.claims, claim))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(charge)) {
			if amount, limit := charge[name], a.quota.Status.Hard[name]; amount.Sign() > 0 && amount.Cmp(a.left[name]) > 0 {
				return fmt.Sprintf("ResourceQuota %s limits %s to %s", a.quota.Name, name, &limit)
			}
		}
		charges[i] = charge
	}
	for i, a := range allowances {
		a.left = quotav1.Subtract(a.left, charges[i])
	}
	return ""
}

// usageOf is nil for an object outside the quota's scopes. A scope that cannot be read matches nothing.
func (a *allowance) usageOf(evaluator quotav1.Evaluator, object runtime.Object) corev1.ResourceList {
	if matches, err := evaluator.Matches(a.quota, object); err != nil || !matches {
		return nil
	}
	usage, _ := evaluator.Usage(object) // It fails only for an object of another kind.
	return quotav1.Mask(usage, quotav1.ResourceNames(a.quota.Status.Hard))
}

func (q *Quotas) allowancesIn(namespace string) []*allowance {
	allowances, known := q.byNamespace[namespace]
	if known || len(q.state.ResourceQuotas) == 0 {
		return allowances
	}
	for _, stored := range cluster.InNamespace(q.state.ResourceQuotas, namespace) {
		// The status is what binds, but it follows the spec within moments.
		quota := *stored
		if len(quota.Spec.Hard) > 0 {
			quota.Status.Hard = quota.Spec.Hard
		}
		a := &allowance{quota: &quota, left: quota.Status.Hard}
		if !q.fromEmpty {
			a.left = quotav1.Subtract(a.left, q.used(a))
		}
		allowances = append(allowances, a)
	}
	q.byNamespace[namespace] = allowances
	return allowances
}

// used is what a quota will count once the terminating pods are gone. Its status
// may lag or be absent, and the input may lack pods, so the larger of the two counts.
func (q *Quotas) used(a *allowance) corev1.ResourceList {
	var counted, leaving corev1.ResourceList
	for _, pod := range cluster.InNamespace(q.state.Pods, a.quota.Namespace) {
		if pod.DeletionTimestamp == nil {
			counted = quotav1.Add(counted, a.usageOf(q.pods, pod))
		} else if pod.DeletionTimestamp.After(q.state.Now) {
			staying := *pod
			staying.DeletionTimestamp = nil
			leaving = quotav1.Add(leaving, a.usageOf(q.pods, &staying))
		}
	}
	for _, claim := range cluster.InNamespace(q.state.PersistentVolumeClaims, a.quota.Namespace) {
		counted = quotav1.Add(counted, a.usageOf(q.claims, claim))
	}
	reported := quotav1.SubtractWithNonNegativeResult(a.quota.Status.Used, leaving)
	return quotav1.Mask(quotav1.Max(counted, reported), quotav1.ResourceNames(a.quota.Status.Hard))
}

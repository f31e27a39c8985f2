package files

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/tandem/tandem/internal/source/kinds"
)

// isBudgetWithoutStatus tells an absent status from one that allows nothing.
func (d *decoder) isBudgetWithoutStatus(object metav1.Object, source kinds.Document) bool {
	if _, ok := object.(*policyv1.PodDisruptionBudget); !ok {
		return false
	}
	var given struct {
		Status struct {
			DisruptionsAllowed *int32 `json:"disruptionsAllowed"`
		} `json:"status"`
	}
	return d.codec.Decode(source, &given, kinds.IgnoreUnknownFields) == nil && given.Status.DisruptionsAllowed == nil
}

// completeBudget works out a valid budget's status from the sorted pods, as the disruption controller would.
func completeBudget(object metav1.Object, pods []*corev1.Pod) {
	budget := object.(*policyv1.PodDisruptionBudget)
	expected, healthy := countCovered(budget, pods)
	var desired int
	if minimum := budget.Spec.MinAvailable; minimum != nil {
		desired, _ = intstr.GetScaledValueFromIntOrPercent(minimum, expected, true)
	} else if maximum := budget.Spec.MaxUnavailable; maximum != nil {
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(maximum, expected, true)
		desired = max(0, expected-unavailable)
	}
	budget.Status = policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation,
		ExpectedPods:       int32(expected), CurrentHealthy: int32(healthy), DesiredHealthy: int32(desired),
		DisruptionsAllowed: int32(max(0, healthy-desired)),
	}
}

func countCovered(budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (expected, healthy int) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return 0, 0
	}
	first, _ := slices.BinarySearchFunc(pods, budget.Namespace, func(pod *corev1.Pod, namespace string) int { return strings.Compare(pod.Namespace, namespace) })
	for _, pod := range pods[first:] {
		if pod.Namespace != budget.Namespace {
			break
		}
		if pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod) && selector.Matches(labels.Set(pod.Labels)) {
			expected++
			if podutil.IsPodReady(pod) {
				healthy++
			}
		}
	}
	return expected, healthy
}

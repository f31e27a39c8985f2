package files

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/source/kinds"
)

// completeBudget tells a hand-written budget's absent status from one that allows
// nothing. The first is left blank, and cluster.Index then counts the budget's pods.
func (d *decoder) completeBudget(object metav1.Object, source kinds.Document) {
	budget, ok := object.(*policyv1.PodDisruptionBudget)
	if !ok {
		return
	}
	var given struct {
		Status struct {
			DisruptionsAllowed *int32 `json:"disruptionsAllowed"`
		} `json:"status"`
	}
	if d.codec.Decode(source, &given, kinds.IgnoreUnknownFields) == nil && given.Status.DisruptionsAllowed == nil {
		budget.Generation, budget.Status = 0, policyv1.PodDisruptionBudgetStatus{}
	} else if budget.Status.ObservedGeneration == 0 {
		budget.Status.ObservedGeneration = max(1, budget.Generation)
	}
}

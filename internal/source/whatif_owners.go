package source

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
)

// podsOf returns the pods that name one of the owners. If none does, as in hand-written
// input, it returns the ownerless pods that the selector picks, which planning counts as theirs.
func podsOf(state *cluster.State, owners sets.Set[types.UID], namespace string, selector *metav1.LabelSelector) []*corev1.Pod {
	picks, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || picks.Empty() {
		picks = labels.Nothing()
	}
	var named, adopted []*corev1.Pod
	for _, pod := range state.Pods {
		switch owner := metav1.GetControllerOfNoCopy(pod); {
		case owner != nil && owners.Has(owner.UID):
			named = append(named, pod)
		case owner == nil && pod.Namespace == namespace && picks.Matches(labels.Set(pod.Labels)):
			adopted = append(adopted, pod)
		}
	}
	if len(named) > 0 {
		return named
	}
	return adopted
}

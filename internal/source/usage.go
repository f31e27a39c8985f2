package source

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/tandem/tandem/internal/cluster"
)

// addUsage records what each pod uses, over all its containers.
func addUsage(state *cluster.State, pods []*metricsv1beta1.PodMetrics) {
	for _, pod := range pods {
		var total corev1.ResourceList
		for _, container := range pod.Containers {
			total = quota.Add(total, container.Usage)
		}
		if state.Usage == nil {
			state.Usage = map[string]corev1.ResourceList{}
		}
		state.Usage[cmp.Or(pod.Namespace, metav1.NamespaceDefault)+"/"+pod.Name] = total
	}
}

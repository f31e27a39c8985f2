package drain

import (
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// ownCostAnnotation repeats a cost that Tandem has set.
const ownCostAnnotation = "tandem.autoscaling/pod-deletion-cost"

// One Sync writes at most so many pods, for at most so long. The next continues.
const (
	maxCostWrites = 200
	maxCostTime   = 10 * time.Second
)

// DeletionCosts writes a plan's pod deletion costs, so that a ReplicaSet that shrinks
// takes its pods from the nodes that can then go. It is for one goroutine.
type DeletionCosts struct {
	Client  kubernetes.Interface
	refused bool
}

// Sync gives pods the plan's costs, and takes away those of earlier plans, which
// would mislead a later scale-in. A cost that someone else has set is left alone.
func (w *DeletionCosts) Sync(ctx context.Context, state *cluster.State, costs []plan.DeletionCost) {
	ctx, cancel := context.WithTimeout(ctx, maxCostTime)
	defer cancel()
	wanted := make(map[*corev1.Pod]string, len(costs))
	for _, cost := range costs {
		wanted[state.Pod(cost.Pod)] = strconv.Itoa(int(cost.Cost))
	}
	writes := 0
	for _, pod := range state.Pods {
		current := pod.Annotations[corev1.PodDeletionCost]
		if current != pod.Annotations[ownCostAnnotation] || current == wanted[pod] || pod.DeletionTimestamp != nil {
			continue
		}
		if writes++; writes > maxCostWrites || !w.write(ctx, pod, wanted[pod]) {
			return
		}
	}
}

// write sets a cost, or removes it if it is empty, and reports whether it is worth going on.
func (w *DeletionCosts) write(ctx context.Context, pod *corev1.Pod, cost string) bool {
	value := "null"
	if cost != "" {
		value = strconv.Quote(cost)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:%s,%q:%[3]s}}}`, pod.UID, corev1.PodDeletionCost, value, ownCostAnnotation)
	_, err := w.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	switch {
	case apierrors.IsForbidden(err):
		if !w.refused {
			klog.FromContext(ctx).Error(err, "--set-pod-deletion-cost needs the right to patch pods")
		}
		w.refused = true
	case err != nil:
		klog.FromContext(ctx).V(2).Info("Could not set a pod's deletion cost", "pod", klog.KObj(pod), "err", err)
	}
	return ctx.Err() == nil && !apierrors.IsForbidden(err)
}

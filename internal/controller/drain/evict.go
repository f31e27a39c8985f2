package drain

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/controller/telemetry"
)

const (
	evictionRetry     = 10 * time.Second
	parallelEvictions = 16
)

type refusal struct {
	pod *corev1.Pod
	err error
}

// evictionStage evicts the chosen pods, and asks again for those that are refused.
func (t *target) evictionStage(graceSeconds int, choose func([]*corev1.Pod) []*corev1.Pod) stage {
	var refusals []refusal
	return stage{
		timeout: t.Config.MaxEvictionTime, interval: evictionRetry,
		poll: func(ctx context.Context, seen fresh) string {
			pods := slices.DeleteFunc(choose(seen.Evict), func(pod *corev1.Pod) bool { return t.awaited.Has(pod.UID) })
			if refusals = t.evict(ctx, pods, graceSeconds); len(refusals) == 0 {
				return ""
			}
			// Pods under one budget go in turn, and each has the whole time.
			if len(refusals) < len(pods) {
				t.deadline = t.clock().Add(t.Config.MaxEvictionTime)
			}
			return "evictions"
		},
		expired: func(context.Context, fresh, error) error { return t.giveUp(refusals) },
	}
}

func (t *target) giveUp(refusals []refusal) error {
	t.refused += len(refusals)
	for _, r := range refusals {
		t.Events.Pod(r.pod, telemetry.ScaleDownFailed, func() string { return "could not evict the pod for a scale-down: " + r.err.Error() })
	}
	return fmt.Errorf("could not evict pod %s within %s: %w", klog.KObj(refusals[0].pod), t.Config.MaxEvictionTime, refusals[0].err)
}

// evict asks once for each pod. Those that are accepted become awaited.
func (t *target) evict(ctx context.Context, pods []*corev1.Pod, graceSeconds int) []refusal {
	errs := make([]error, len(pods))
	var calls errgroup.Group
	calls.SetLimit(t.parallel(parallelEvictions))
	for i, pod := range pods {
		calls.Go(func() error {
			errs[i] = t.evictOne(ctx, pod, graceSeconds)
			return nil
		})
	}
	_ = calls.Wait()

	var refusals []refusal
	for i, pod := range pods {
		switch {
		case errs[i] == nil:
			t.evicted++
			t.awaited.Insert(pod.UID)
			t.Events.Pod(pod, telemetry.ScaleDown, func() string { return "evicted the pod to remove node " + t.node.Name })
		case !apierrors.IsNotFound(errs[i]):
			refusals = append(refusals, refusal{pod, errs[i]})
		}
	}
	return refusals
}

func (t *target) evictOne(ctx context.Context, pod *corev1.Pod, graceSeconds int) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	grace := graceOf(pod, graceSeconds)
	return t.Client.CoreV1().Pods(pod.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// The UID spares a StatefulSet's next pod, which has the same name on another node.
		DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: &grace, Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
	})
}

// graceOf is a pod's grace period in seconds, under a cap. A cap of 0 is none: sent as it
// is, it would drop the pod from the API server while its containers still run.
func graceOf(pod *corev1.Pod, capSeconds int) int64 {
	own := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	if capSeconds == 0 {
		return own
	}
	return min(own, int64(capSeconds))
}

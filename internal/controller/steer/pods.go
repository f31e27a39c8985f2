package steer

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
)

// podsPerSecond paces the patches. The client's own limit may be lower.
const podsPerSecond = 100

// podRecord keeps a pod from being patched again before the cache shows the last patch, or too soon after a failure.
type podRecord struct {
	version string
	retryAt time.Time
}

// admitPods gives some pods their tolerations, first those whose node has registered.
// It does few at a time, so that no new node waits long for its taint.
func (s *Steerer) admitPods(ctx context.Context, state *cluster.State, wanted intent) {
	began, budget := s.Monotonic(), max(1, int(podsPerSecond*s.Interval/time.Second))
	records := map[types.UID]podRecord{}
	for _, registered := range []bool{true, false} {
		for _, r := range wanted.reservations {
			if (r.Node != "") != registered {
				continue
			}
			toleration := corev1.Toleration{Key: cluster.ReservedTaint, Operator: corev1.TolerationOpEqual, Value: r.Name, Effect: corev1.TaintEffectNoSchedule}
			for _, key := range r.Pods {
				pod := pendingPod(state, key)
				if pod == nil || slices.Contains(pod.Spec.Tolerations, toleration) {
					continue
				}
				now := s.Monotonic()
				if record := s.pods[pod.UID]; record.version == pod.ResourceVersion && now.Before(record.retryAt) {
					records[pod.UID] = record
				} else if budget > 0 && now.Sub(began) <= s.Interval && !now.Before(s.restUntil) {
					records[pod.UID], budget = s.admit(ctx, pod, toleration), budget-1
				}
			}
		}
	}
	s.pods = records
}

func (s *Steerer) admit(ctx context.Context, pod *corev1.Pod, toleration corev1.Toleration) podRecord {
	err := s.patch(ctx, pod, toleration)
	s.Metrics.SteeringWrite("pod", err)
	pause := time.Minute
	if apierrors.IsForbidden(err) {
		s.rest(ctx, err)
	} else if err != nil {
		klog.FromContext(ctx).V(1).Info("Could not admit a pod to its reservation", "pod", klog.KObj(pod), "err", err)
		pause = retryPause
	}
	return podRecord{pod.ResourceVersion, s.Monotonic().Add(pause)}
}

// patch sends the whole list. If the cached one is stale, the API server refuses to drop what it lacks.
func (s *Steerer) patch(ctx context.Context, pod *corev1.Pod, toleration corev1.Toleration) error {
	var patch struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
		Spec struct {
			Tolerations []corev1.Toleration `json:"tolerations"`
		} `json:"spec"`
	}
	patch.Metadata.UID, patch.Spec.Tolerations = pod.UID, append(slices.Clip(pod.Spec.Tolerations), toleration)
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = s.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{})
	return err
}

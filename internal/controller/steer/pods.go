package steer

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
)

// podsPerSecond paces the patches. The client's own limit may be lower.
const podsPerSecond, parallelPatches = 100, 10

// podRecord keeps a pod from being patched again before the cache shows the last patch, or too soon after a failure.
type podRecord struct {
	version string
	retryAt time.Time
}

// admission is a toleration that a pod is to get.
type admission struct {
	pod        *corev1.Pod
	toleration corev1.Toleration
	err        error
}

// admitPods gives some pods their tolerations. It does few at a time, so that no new node waits long for its taint.
func (s *Steerer) admitPods(ctx context.Context, state *cluster.State, wanted intent) {
	due := s.dueAdmissions(state, wanted)
	due = due[:min(len(due), max(1, int(podsPerSecond*s.Interval/time.Second)))]
	for began := s.Monotonic(); len(due) > 0 && s.Monotonic().Sub(began) <= s.Interval && !s.Suspended(); {
		// One goes alone until the API server has taken one.
		batch := due[:1]
		if s.patched && !s.Inline {
			batch = due[:min(len(due), parallelPatches)]
		}
		var calls sync.WaitGroup
		for _, a := range batch[1:] {
			calls.Go(func() { a.err = s.patch(ctx, a.pod, a.toleration) })
		}
		batch[0].err = s.patch(ctx, batch[0].pod, batch[0].toleration)
		calls.Wait()
		for _, a := range batch {
			s.noteAdmission(ctx, a)
		}
		due = due[len(batch):]
	}
}

// dueAdmissions puts first the pods whose node has registered. It forgets the records that hold no pod back.
func (s *Steerer) dueAdmissions(state *cluster.State, wanted intent) (due []*admission) {
	now, records := s.Monotonic(), map[types.UID]podRecord{}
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
				if record := s.pods[pod.UID]; record.version == pod.ResourceVersion && now.Before(record.retryAt) {
					records[pod.UID] = record
				} else {
					due = append(due, &admission{pod: pod, toleration: toleration})
				}
			}
		}
	}
	s.pods = records
	return due
}

func (s *Steerer) noteAdmission(ctx context.Context, a *admission) {
	s.Metrics.SteeringWrite("pod", a.err)
	pause := time.Minute
	if apierrors.IsForbidden(a.err) {
		s.suspend(ctx, a.err)
	} else if a.err != nil {
		klog.FromContext(ctx).V(1).Info("Could not admit a pod to its reservation", "pod", klog.KObj(a.pod), "err", a.err)
		pause = retryPause
	}
	s.pods[a.pod.UID], s.patched = podRecord{a.pod.ResourceVersion, s.Monotonic().Add(pause)}, a.err == nil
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
	_, err = s.PodClient.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{})
	return err
}

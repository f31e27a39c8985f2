package drain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/klog/v2"
	nodeutil "k8s.io/kubernetes/pkg/util/node"
	"k8s.io/utils/ptr"
)

const (
	daemonEvictionAnnotation = "cluster-autoscaler.kubernetes.io/enable-ds-eviction"
	delayDeletionPrefix      = "delay-deletion.cluster-autoscaler.kubernetes.io/"

	// terminationSlack is added to a grace period, for the kubelet to report.
	terminationSlack = 30 * time.Second
	firstPoll        = 500 * time.Millisecond
	slowestPoll      = 5 * time.Second
)

// stage is one wait on the way from a tainted node to one whose machine can be deleted.
type stage struct {
	timeout time.Duration
	// interval is the time between polls. If it is zero, they start fast and slow down.
	interval time.Duration
	// enter, if set, runs once before the first poll.
	enter func(context.Context, fresh)
	// poll names what is still awaited, and nothing once the stage is over.
	poll func(context.Context, fresh) string
	// expired decides what the timeout means. If it returns nil, the drain goes on.
	expired func(ctx context.Context, seen fresh, timeout error) error
}

func (t *target) newStages() []stage {
	stages := []stage{t.surgeStage()}
	if len(t.Config.Bands) == 0 {
		return append(append(stages, t.bandStages(t.Config.MaxGraceSeconds, math.MaxInt64)...), t.detachStage(), t.deletionDelayStage(), t.daemonStage())
	}
	for i, band := range t.Config.Bands {
		ceiling := int64(math.MaxInt64)
		if i+1 < len(t.Config.Bands) {
			ceiling = int64(t.Config.Bands[i+1].Priority)
		}
		stages = append(stages, t.bandStages(band.GraceSeconds, ceiling)...)
	}
	return append(stages, t.detachStage(), t.deletionDelayStage())
}

// empty reads the node afresh, and passes as many stages as are over. It sets t.due
// to the next poll, or to zero once the machine can be deleted.
func (t *target) empty(ctx context.Context) error {
	if len(t.stages) == 0 || t.due.After(t.clock()) {
		return nil
	}
	seen, err := t.recheck(ctx)
	if err != nil {
		return err
	}
	for ; len(t.stages) > 0; t.stages, t.deadline = t.stages[1:], (time.Time{}) {
		s := t.stages[0]
		if t.deadline.IsZero() {
			t.deadline, t.pause = t.clock().Add(s.timeout), firstPoll
			if s.enter != nil {
				s.enter(ctx, seen)
			}
		}
		switch what := s.poll(ctx, seen); {
		case what == "":
		case t.clock().Before(t.deadline):
			t.due = earliest(t.clock().Add(cmp.Or(s.interval, t.pause)), t.deadline)
			t.pause = min(2*t.pause, slowestPoll)
			return nil
		default:
			if err := s.expired(ctx, seen, fmt.Errorf("timed out after %s waiting for %s", s.timeout, what)); err != nil {
				return err
			}
		}
	}
	t.due = time.Time{}
	return nil
}

// bandStages evict the pods with a priority under the ceiling, and wait until they are gone.
func (t *target) bandStages(graceSeconds int, ceiling int64) []stage {
	inBand := func(pods []*corev1.Pod) []*corev1.Pod {
		return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
			return int64(ptr.Deref(pod.Spec.Priority, 0)) >= ceiling
		})
	}
	longest := int64(graceSeconds)
	for _, pod := range inBand(t.pods) {
		// A grace period of years would overflow.
		longest = max(longest, min(graceOf(pod, graceSeconds), math.MaxInt32))
	}
	return []stage{t.evictionStage(graceSeconds, inBand), {
		timeout: time.Duration(longest)*time.Second + terminationSlack,
		enter: func(ctx context.Context, seen fresh) {
			// A daemon that tolerates the taint comes straight back, so each is asked only once.
			if len(t.Config.Bands) > 0 {
				t.evict(ctx, slices.DeleteFunc(inBand(t.daemonsToEvict(seen)), func(pod *corev1.Pod) bool { return !t.planned.Has(pod.UID) }), graceSeconds)
			}
			for _, pod := range inBand(seen.Leaving) {
				t.awaited.Insert(pod.UID)
			}
		},
		poll: t.stopping,
		expired: func(_ context.Context, seen fresh, timeout error) error {
			if nodeutil.IsNodeReady(seen.node) {
				return timeout
			}
			// With no kubelet to report them stopped, evicted pods go only with the machine.
			clear(t.awaited)
			return nil
		},
	}}
}

// daemonStage gives DaemonSet pods a short chance to stop cleanly. They go last,
// because the other pods need the network and storage daemons in order to stop.
func (t *target) daemonStage() stage {
	return stage{
		timeout: terminationSlack,
		enter:   func(ctx context.Context, seen fresh) { t.evict(ctx, t.daemonsToEvict(seen), t.Config.MaxGraceSeconds) },
		poll:    t.stopping,
		expired: t.goOn,
	}
}

func (t *target) goOn(ctx context.Context, _ fresh, timeout error) error {
	klog.FromContext(ctx).Info("Going on with a node's removal", "node", t.node.Name, "reason", timeout.Error())
	return nil
}

func (t *target) daemonsToEvict(seen fresh) []*corev1.Pod {
	byDefault := t.Config.EvictDaemonsOnEmpty
	if workFor(t.down) == draining {
		byDefault = t.Config.EvictDaemonsOnOccupied
	}
	return slices.DeleteFunc(slices.Clone(seen.Daemons), func(pod *corev1.Pod) bool {
		choice := pod.Annotations[daemonEvictionAnnotation]
		return choice == "false" || choice != "true" && !byDefault
	})
}

func (t *target) stopping(_ context.Context, seen fresh) string {
	for _, pod := range slices.Concat(seen.Evict, seen.Leaving, seen.Daemons) {
		if t.awaited.Has(pod.UID) {
			return fmt.Sprintf("pod %s to stop", klog.KObj(pod))
		}
	}
	clear(t.awaited)
	return ""
}

// detachStage waits for the evicted pods' volumes. Deleting the machine first would
// leave their new pods waiting minutes for a forced detach. An attachment may be
// orphaned, though, so it keeps no node.
func (t *target) detachStage() stage {
	attached, volumes := map[string]string{}, t.volumesOf(t.pods)
	for _, attachment := range t.state.VolumeAttachments {
		if volume := attachment.Spec.Source.PersistentVolumeName; attachment.Spec.NodeName == t.node.Name && volume != nil && volumes.Has(*volume) {
			attached[*volume] = attachment.Name
		}
	}
	return stage{
		timeout: t.Config.DetachTimeout,
		poll: func(ctx context.Context, seen fresh) string {
			// With no kubelet to unmount them, deleting the machine is what frees the volumes.
			if len(attached) == 0 || t.Config.DetachTimeout <= 0 || !nodeutil.IsNodeReady(seen.node) {
				return ""
			}
			staying := slices.DeleteFunc(slices.Clone(seen.pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
			for _, volume := range sets.List(sets.KeySet(attached).Difference(t.volumesOf(staying))) {
				err := persist(ctx, func(ctx context.Context) error {
					_, err := t.Client.StorageV1().VolumeAttachments().Get(ctx, attached[volume], metav1.GetOptions{})
					return err
				})
				if !apierrors.IsNotFound(err) {
					return fmt.Sprintf("volume %s to detach", volume)
				}
				delete(attached, volume)
			}
			return ""
		},
		expired: t.goOn,
	}
}

// volumesOf names the PersistentVolumes that some pods use.
func (t *target) volumesOf(pods []*corev1.Pod) sets.Set[string] {
	claims, volumes := sets.New[string](), sets.New[string]()
	for _, pod := range pods {
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil {
				claims.Insert(pod.Namespace + "/" + volume.PersistentVolumeClaim.ClaimName)
			} else if volume.Ephemeral != nil {
				claims.Insert(pod.Namespace + "/" + ephemeral.VolumeClaimName(pod, &volume))
			}
		}
	}
	for _, claim := range t.state.PersistentVolumeClaims {
		if len(claims) > 0 && claims.Has(claim.Namespace+"/"+claim.Name) {
			volumes.Insert(claim.Spec.VolumeName)
		}
	}
	return volumes
}

// deletionDelayStage honours delay-deletion annotations, up to their time limit.
func (t *target) deletionDelayStage() stage {
	return stage{
		timeout: t.Config.DeletionDelayTimeout,
		poll: func(_ context.Context, seen fresh) string {
			for key := range seen.node.Annotations {
				if strings.HasPrefix(key, delayDeletionPrefix) {
					return "annotation " + key + " to go"
				}
			}
			return ""
		},
		expired: t.goOn,
	}
}

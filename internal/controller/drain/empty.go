package drain

import (
	"context"
	"errors"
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

var errTimedOut = errors.New("timed out")

// empty brings the node to where its machine can be deleted.
func (t *target) empty(ctx context.Context) error {
	banded := len(t.Config.Bands) > 0
	bands := t.Config.Bands
	if !banded {
		bands = []Band{{GraceSeconds: t.Config.MaxGraceSeconds}}
	}
	for i, band := range bands {
		ceiling := int64(math.MaxInt64)
		if i+1 < len(bands) {
			ceiling = int64(bands[i+1].Priority)
		}
		if err := t.emptyBand(ctx, band, ceiling, banded); err != nil {
			return err
		}
	}
	if err := t.awaitDetach(ctx); err != nil {
		return err
	}
	if err := t.awaitRelease(ctx); err != nil {
		return err
	}
	if banded {
		return nil
	}
	return t.dismissDaemons(ctx)
}

// emptyBand evicts the pods with a priority under the ceiling, and waits until they are gone.
func (t *target) emptyBand(ctx context.Context, band Band, ceiling int64, withDaemons bool) error {
	inBand := func(pods []*corev1.Pod) []*corev1.Pod {
		return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
			return int64(ptr.Deref(pod.Spec.Priority, 0)) >= ceiling
		})
	}
	seen, err := t.evictAll(ctx, band.GraceSeconds, func(seen sight) []*corev1.Pod { return inBand(seen.Evict) })
	if err != nil {
		return err
	}
	// A daemon that tolerates the taint comes straight back, so each is asked only once.
	if withDaemons {
		daemons := slices.DeleteFunc(inBand(t.daemonsToEvict(seen)), func(pod *corev1.Pod) bool { return !t.wasPlanned(pod) })
		t.evict(ctx, daemons, band.GraceSeconds)
	}
	for _, pod := range inBand(seen.Leaving) {
		t.awaited.Insert(pod.UID)
	}
	err = t.awaitGone(ctx, time.Duration(band.GraceSeconds)*time.Second+terminationSlack)
	if errors.Is(err, errTimedOut) {
		// With no kubelet to report them stopped, evicted pods go only with the machine.
		if seen, lookErr := t.look(ctx); lookErr == nil && !nodeutil.IsNodeReady(seen.node) {
			clear(t.awaited)
			return nil
		}
	}
	return err
}

// dismissDaemons gives DaemonSet pods a short chance to stop cleanly. They go last,
// because the other pods need the network and storage daemons in order to stop.
func (t *target) dismissDaemons(ctx context.Context) error {
	seen, err := t.look(ctx)
	if err != nil {
		return err
	}
	t.evict(ctx, t.daemonsToEvict(seen), t.Config.MaxGraceSeconds)
	if err := t.awaitGone(ctx, terminationSlack); !errors.Is(err, errTimedOut) {
		return err
	}
	return nil
}

func (t *target) daemonsToEvict(seen sight) []*corev1.Pod {
	byDefault := t.Config.EvictDaemonsOnEmpty
	if workFor(t.down) == draining {
		byDefault = t.Config.EvictDaemonsOnOccupied
	}
	return slices.DeleteFunc(slices.Clone(seen.Daemons), func(pod *corev1.Pod) bool {
		choice := pod.Annotations[daemonEvictionAnnotation]
		return choice == "false" || choice != "true" && !byDefault
	})
}

func (t *target) awaitGone(ctx context.Context, timeout time.Duration) error {
	if len(t.awaited) == 0 {
		return nil
	}
	return t.await(ctx, timeout, func(seen sight) (string, error) {
		for _, pod := range slices.Concat(seen.Evict, seen.Leaving, seen.Daemons) {
			if t.awaited.Has(pod.UID) {
				return fmt.Sprintf("pod %s to stop", klog.KObj(pod)), nil
			}
		}
		clear(t.awaited)
		return "", nil
	})
}

// awaitDetach waits for the departed pods' volumes. Deleting the machine first would
// leave their new pods waiting minutes for a forced detach.
func (t *target) awaitDetach(ctx context.Context) error {
	attached := map[string]string{}
	for _, attachment := range t.state.VolumeAttachments {
		if volume := attachment.Spec.Source.PersistentVolumeName; attachment.Spec.NodeName == t.node.Name && volume != nil {
			attached[*volume] = attachment.Name
		}
	}
	if len(attached) == 0 || t.Config.DetachTimeout <= 0 {
		return nil
	}
	return t.await(ctx, t.Config.DetachTimeout, func(seen sight) (string, error) {
		// With no kubelet to unmount them, deleting the machine is what frees the volumes.
		if !nodeutil.IsNodeReady(seen.node) {
			return "", nil
		}
		for _, volume := range sets.List(sets.KeySet(attached).Difference(t.volumesOf(seen.pods))) {
			err := persist(ctx, func(ctx context.Context) error {
				_, err := t.Client.StorageV1().VolumeAttachments().Get(ctx, attached[volume], metav1.GetOptions{})
				return err
			})
			if !apierrors.IsNotFound(err) {
				return fmt.Sprintf("volume %s to detach", volume), err
			}
			delete(attached, volume)
		}
		return "", nil
	})
}

// volumesOf names the PersistentVolumes that the pods which stay to the end still use.
func (t *target) volumesOf(pods []*corev1.Pod) sets.Set[string] {
	claims, volumes := sets.New[string](), sets.New[string]()
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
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

// awaitRelease honours delay-deletion annotations, up to their time limit.
func (t *target) awaitRelease(ctx context.Context) error {
	err := t.await(ctx, t.Config.DeletionDelayTimeout, func(seen sight) (string, error) {
		for key := range seen.node.Annotations {
			if strings.HasPrefix(key, delayDeletionPrefix) {
				return "annotation " + key + " to go", nil
			}
		}
		return "", nil
	})
	if errors.Is(err, errTimedOut) {
		klog.FromContext(ctx).Info("A node's deletion was delayed for as long as allowed", "node", t.node.Name, "reason", err.Error())
		return nil
	}
	return err
}

// await looks at the node until pending names nothing more to wait for.
func (t *target) await(ctx context.Context, timeout time.Duration, pending func(sight) (string, error)) error {
	deadline := time.Now().Add(timeout)
	for pause := firstPoll; ; pause = min(2*pause, slowestPoll) {
		seen, err := t.look(ctx)
		if err != nil {
			return err
		}
		what, err := pending(seen)
		switch {
		case err != nil:
			return fmt.Errorf("waiting for %s: %w", what, err)
		case what == "":
			return nil
		case !time.Now().Before(deadline):
			return fmt.Errorf("%w after %s waiting for %s", errTimedOut, timeout, what)
		case !sleep(ctx, min(pause, time.Until(deadline))):
			return ctx.Err()
		}
	}
}

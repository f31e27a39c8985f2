package drain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/telemetry"
)

// A surge releases a pod from its ReplicaSet, which then starts another. The pod goes on
// serving, and counts for its budget, until it is evicted. No replica count is written,
// so there is nothing for an HPA, KEDA or GitOps to undo, and no choice of which pod to delete.

// surgeStage releases the pods that surge, and waits until their Deployments are whole without them.
func (t *target) surgeStage() stage {
	var failure error
	return stage{
		timeout: t.Config.SurgeTimeout,
		poll: func(ctx context.Context, seen fresh) string {
			for _, pod := range seen.Surge {
				if failure = t.release(ctx, pod); failure != nil {
					if apierrors.IsForbidden(failure) {
						t.deadline = t.clock()
					}
					return fmt.Sprintf("pod %s to be released", klog.KObj(pod))
				}
			}
			for _, pod := range seen.Surge {
				var found successors
				if found, failure = t.successorsOf(ctx, t.workloads.Index, pod); failure != nil || !found.available {
					return fmt.Sprintf("the successor of pod %s to be ready", klog.KObj(pod))
				}
			}
			return ""
		},
		expired: func(_ context.Context, _ fresh, timeout error) error {
			if failure != nil {
				return fmt.Errorf("starting a pod's successor before its eviction: %w", failure)
			}
			return timeout
		},
	}
}

func (t *target) release(ctx context.Context, pod *corev1.Pod) error {
	if cluster.IsReleased(pod) {
		return nil
	}
	replicaSet := metav1.GetControllerOfNoCopy(pod)
	if replicaSet == nil || pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != hashOf(replicaSet.Name) {
		return fmt.Errorf("pod %s lacks the pod-template-hash of a ReplicaSet", klog.KObj(pod))
	}
	// The Deployment stays an owner, so that deleting it still deletes the pod.
	deployment := t.workloads.DeploymentOf(pod).Reference()
	deployment.Controller = nil
	t.surged.Insert(pod.UID)
	err := t.patchOwnership(ctx, pod, ownership{
		Labels:      map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: nil},
		Annotations: map[string]*string{cluster.ReleasedAnnotation: new(replicaSet.Name + "/" + string(replicaSet.UID))},
		Owners:      []ownerPatch{{OwnerReference: deployment}, {OwnerReference: *replicaSet, Patch: "delete"}},
	})
	if err == nil {
		t.Events.Pod(pod, telemetry.SurgeBeforeEviction, func() string { return "starting the pod's successor, before node " + t.node.Name + " is drained" })
	}
	return err
}

// successors describes the pods of a Deployment that are not released.
type successors struct {
	// available is set if they are all its replicas, and available.
	available bool
	// superseded is set if a rollout has left only pods of other ReplicaSets.
	superseded bool
}

func (d *Drainer) successorsOf(ctx context.Context, index *cluster.Index, pod *corev1.Pod) (successors, error) {
	w := index.DeploymentOf(pod)
	if w == nil {
		return successors{}, nil
	}
	pods, err := d.listPods(ctx, pod.Namespace, metav1.ListOptions{LabelSelector: w.PodSelector().String()})
	pods = slices.DeleteFunc(pods, func(sibling *corev1.Pod) bool {
		// The selector may also match a canary's pods. A released pod has no controller.
		owner := metav1.GetControllerOfNoCopy(sibling)
		return !cluster.Active(sibling) || owner == nil || owner.Kind != cluster.KindReplicaSet || owner.Name != w.Name+"-"+hashOf(owner.Name)
	})
	replicaSet, _ := cluster.ReleasedFrom(pod)
	found, available := successors{superseded: len(pods) > 0}, 0
	for _, sibling := range pods {
		if podutil.IsPodAvailable(sibling, w.Object.(*appsv1.Deployment).Spec.MinReadySeconds, metav1.NewTime(d.Now())) {
			available++
		}
		found.superseded = found.superseded && sibling.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != hashOf(replicaSet.Name)
	}
	found.available = available >= w.Replicas()
	return found, err
}

// undoSurges gives the node's released pods back. Those that it misses are left to sweepSurges.
func (t *target) undoSurges(ctx context.Context) error {
	if len(t.surged) == 0 && !slices.ContainsFunc(t.pods, cluster.IsReleased) {
		return nil
	}
	return t.giveBackPods(ctx, t.workloads.Index, t.node.Name)
}

// sweepSurges gives back the released pods of nodes that nobody is draining, such as those of a leader that crashed.
func (d *Drainer) sweepSurges(ctx context.Context, state *cluster.State) {
	for _, pod := range state.Pods {
		node := pod.Spec.NodeName
		if !cluster.IsReleased(pod) || !cluster.Active(pod) {
			continue
		}
		if _, busy := d.busy[node]; busy {
			continue
		}
		d.busy[node] = untainting
		d.spawn(ctx, func(ctx context.Context) (ended time.Time) {
			if err := d.giveBackPods(ctx, cluster.NewIndex(state), node); err != nil {
				klog.FromContext(ctx).Error(err, "Could not give a pod back to its ReplicaSet; the next loop tries again", "node", node)
			}
			d.free(node)
			return ended
		})
	}
}

// giveBackPods returns a node's released pods to their ReplicaSets. One that then has a
// pod too many deletes an unready one first, and a pod whose ReplicaSet is gone is garbage-collected.
func (d *Drainer) giveBackPods(ctx context.Context, index *cluster.Index, node string) error {
	pods, err := d.podsOn(ctx, node)
	for _, pod := range pods {
		replicaSet, released := cluster.ReleasedFrom(pod)
		if !released || !cluster.Active(pod) {
			continue
		}
		// A ReplicaSet that a rollout has emptied would delete the pod, so it serves on until the new revision does.
		if found, failure := d.successorsOf(ctx, index, pod); failure != nil || found.superseded && !found.available {
			err = errors.Join(err, failure)
			continue
		}
		owners := []ownerPatch{{OwnerReference: replicaSet}}
		for _, owner := range pod.OwnerReferences {
			if owner.Kind == cluster.KindDeployment {
				owners = append(owners, ownerPatch{OwnerReference: owner, Patch: "delete"})
			}
		}
		failure := d.patchOwnership(ctx, pod, ownership{
			Labels:      map[string]*string{appsv1.DefaultDeploymentUniqueLabelKey: new(hashOf(replicaSet.Name))},
			Annotations: map[string]*string{cluster.ReleasedAnnotation: nil},
			Owners:      owners,
		})
		if failure == nil {
			d.Events.Pod(pod, telemetry.Cleanup, func() string { return "gave the pod back to ReplicaSet " + replicaSet.Name + ", since its node stays" })
		} else if !apierrors.IsNotFound(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// hashOf is the end of the name that a Deployment gives its ReplicaSet.
func hashOf(replicaSet string) string { return replicaSet[strings.LastIndex(replicaSet, "-")+1:] }

// ownership is a strategic merge patch of a pod's metadata. A nil value removes its key.
type ownership struct {
	UID         types.UID          `json:"uid"`
	Labels      map[string]*string `json:"labels"`
	Annotations map[string]*string `json:"annotations"`
	Owners      []ownerPatch       `json:"ownerReferences"`
}

type ownerPatch struct {
	metav1.OwnerReference
	Patch string `json:"$patch,omitempty"`
}

func (d *Drainer) patchOwnership(ctx context.Context, pod *corev1.Pod, change ownership) error {
	change.UID = pod.UID
	patch, err := json.Marshal(map[string]ownership{"metadata": change})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = d.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return err
}

package source

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/kinds"
)

// Add implements cache.ReflectorStore.
func (f *feed) Add(item any) error { return f.Update(item) }

// Update implements cache.ReflectorStore.
func (f *feed) Update(item any) error {
	read := f.read(item.(runtime.Object))
	f.mutex.Lock()
	before := f.objects.put(read)
	f.mutex.Unlock()
	if !read.dropped && needsNewPlan(before, read.object) {
		f.wake()
	}
	return nil
}

// Delete implements cache.ReflectorStore.
func (f *feed) Delete(item any) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.objects.remove(item.(metav1.Object))
	return nil
}

// Replace implements cache.ReflectorStore. The objects are those that list set aside.
func (f *feed) Replace([]any, string) error {
	f.commit()
	return nil
}

// Resync implements cache.ReflectorStore.
func (*feed) Resync() error { return nil }

func (f *feed) commit() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.objects, f.listed, f.current = f.listed, store{}, status{access: granted}
}

func (f *feed) addTo(state *cluster.State) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.objects.addTo(state, f.kind)
	if access := f.current.access; access == forbidden || access == unknown {
		state.Unread = append(state.Unread, f.kind.Name)
	}
	if err := f.current.err; err != nil && (f.current.access == granted || f.current.access == unknown) {
		state.Findings = append(state.Findings, plan.Unavailable(f.kind.Resource(), "cannot be read at present: "+err.Error()))
	}
}

// read turns what the API server sent into what a State holds.
func (f *feed) read(item runtime.Object) reading {
	object := item.(metav1.Object)
	switch sent := item.(type) {
	case *autoscalingv2.HorizontalPodAutoscaler:
		object = hpa.FromHPA(sent)
	case *unstructured.Unstructured:
		object = f.kind.New()
		if err := f.decodeCustom(sent, object); err != nil {
			return reading{object: &metav1.ObjectMeta{Namespace: sent.GetNamespace(), Name: sent.GetName()}, fault: err, dropped: true}
		}
	}
	err := f.codec.Prepare(f.kind, object)
	return reading{object: object, fault: err, dropped: err != nil && !protects(object)}
}

// decodeCustom ignores unknown fields even in Tandem's own kind, whose CRD may be a newer release's.
func (f *feed) decodeCustom(sent *unstructured.Unstructured, into metav1.Object) error {
	text, err := sent.MarshalJSON()
	if err != nil {
		return err
	}
	return errors.Unwrap(f.codec.Decode(kinds.Document{JSON: text}, into, kinds.IgnoreUnknownFields))
}

// protects reports whether leaving a faulty object out could make a node look safe to remove.
func protects(object metav1.Object) bool {
	switch o := object.(type) {
	case *corev1.Pod:
		return o.Spec.NodeName != ""
	case *corev1.Node, *policyv1.PodDisruptionBudget, *corev1.PersistentVolume, *corev1.PersistentVolumeClaim:
		return true
	}
	return false
}

// needsNewPlan takes nil for an object that did not exist before.
func needsNewPlan(before, after metav1.Object) bool {
	return isUnschedulable(after) && !isUnschedulable(before) || wantedPods(after) != wantedPods(before)
}

func isUnschedulable(object metav1.Object) bool {
	pod, ok := object.(*corev1.Pod)
	if !ok || pod.Spec.NodeName != "" {
		return false
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
		}
	}
	return false
}

func wantedPods(object metav1.Object) int32 {
	var wanted *int32
	switch o := object.(type) {
	case *appsv1.Deployment:
		wanted = o.Spec.Replicas
	case *appsv1.ReplicaSet:
		wanted = o.Spec.Replicas
	case *appsv1.StatefulSet:
		wanted = o.Spec.Replicas
	case *corev1.ReplicationController:
		wanted = o.Spec.Replicas
	case *cluster.Rollout:
		wanted = o.Spec.Replicas
	case *cluster.ProvisioningRequest:
		wanted = new(int32(len(o.Spec.PodSets)))
	case *cluster.PodGroup:
		wanted = new(int32(o.MinCount()))
	case *cluster.CapacityBuffer:
		wanted = o.Spec.Replicas
	case *batchv1.Job:
		wanted = o.Spec.Parallelism
	}
	return ptr.Deref(wanted, 0)
}

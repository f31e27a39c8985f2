package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/words"
)

// writeBufferStatuses brings the status of each planned CapacityBuffer up to date, where it is not.
func writeBufferStatuses(ctx context.Context, client dynamic.Interface, h hint, config demand.BufferConfig) error {
	ctx, cancel := context.WithTimeout(ctx, customStatusTime)
	defer cancel()
	var failures []error
	for _, planned := range h.plan.Buffers {
		buffer, _ := cluster.Find(h.state.CapacityBuffers, planned.Namespace, planned.Name)
		if status := bufferStatus(buffer, planned, h.state, config); ctx.Err() == nil && !equality.Semantic.DeepEqual(status, buffer.Status) {
			failures = append(failures, replaceStatus(ctx, client, customKind{cluster.KindCapacityBuffer, cluster.CapacityBufferVersions()}, buffer, status))
		}
	}
	return errors.Join(failures...)
}

// bufferStatus changes only the part that each flag answers for, as in Cluster Autoscaler.
func bufferStatus(buffer *cluster.CapacityBuffer, planned plan.Buffer, state *cluster.State, config demand.BufferConfig) cluster.CapacityBufferStatus {
	status := buffer.Status
	status.Conditions = slices.Clone(status.Conditions)
	set := func(kind string, holds bool, reason, message string) {
		c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: buffer.Generation, LastTransitionTime: metav1.NewTime(state.Now)}
		if holds {
			c.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, c)
	}
	if config.Controller {
		status = cluster.CapacityBufferStatus{ProvisioningStrategy: cluster.ActiveCapacity, Conditions: status.Conditions}
		if planned.Invalid {
			set("ReadyForProvisioning", false, "error", planned.Why)
		} else {
			status.Replicas = new(int32(planned.Replicas))
			if ref := buffer.Spec.PodTemplateRef; ref != nil {
				template, _ := cluster.Find(state.PodTemplates, buffer.Namespace, ref.Name)
				status.PodTemplateRef, status.PodTemplateGeneration = ref, new(template.Generation)
			}
			set("ReadyForProvisioning", true, "AttributesSetSuccessfully", "each pod is like "+planned.ShapedLike)
		}
		set("LimitedByQuotas", planned.Quota != "", "ResourceQuotasAllocated", cmp.Or(planned.Quota, "no ResourceQuota cuts it short"))
	}
	switch {
	case !config.Injection:
	case planned.Invalid:
		set("Provisioning", false, "NotReadyForProvisioning", planned.Why)
	case planned.Replicas == 0:
		set("Provisioning", false, "BufferIsEmpty", "it has no pods")
	default:
		set("Provisioning", true, "FakePodsInjected", bufferProgress(planned))
	}
	return status
}

func bufferProgress(b plan.Buffer) string {
	message := fmt.Sprintf("there is room for %d of its %s", b.Ready, words.Count(b.Replicas, "pod"))
	if b.Coming > 0 {
		message += fmt.Sprintf("; room for %d is on its way", b.Coming)
	}
	if left := b.Replicas - b.Ready - b.Coming; left > 0 {
		message += fmt.Sprintf("; no node can be ordered for %d, and `tandem plan` says why", left)
	}
	return message
}

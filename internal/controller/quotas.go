package controller

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/tandem/tandem/internal/cluster"
)

// writeQuotaStatuses brings the status of each CapacityQuota up to date, where it is not.
func writeQuotaStatuses(ctx context.Context, client dynamic.Interface, state *cluster.State) error {
	ctx, cancel := context.WithTimeout(ctx, customStatusTime)
	defer cancel()
	var failures []error
	for _, quota := range state.CapacityQuotas {
		if status := quotaStatus(quota, state); ctx.Err() == nil && !equality.Semantic.DeepEqual(status, quota.Status) {
			failures = append(failures, replaceStatus(ctx, client, customKind{cluster.KindCapacityQuota, cluster.CapacityQuotaVersions()}, quota, status))
		}
	}
	return errors.Join(failures...)
}

func quotaStatus(quota *cluster.CapacityQuota, state *cluster.State) cluster.CapacityQuotaStatus {
	status := cluster.CapacityQuotaStatus{Conditions: slices.Clone(quota.Status.Conditions)}
	selects, err := quota.Nodes()
	valid := metav1.Condition{Status: metav1.ConditionTrue, Reason: "ValidationSucceeded", Message: "the quota binds new nodes"}
	reconciled := metav1.Condition{Status: metav1.ConditionTrue, Reason: "ReconciliationSucceeded", Message: "its nodes have been counted"}
	if err != nil {
		valid = metav1.Condition{Status: metav1.ConditionFalse, Reason: "ValidationFailed", Message: err.Error()}
		reconciled = metav1.Condition{Status: metav1.ConditionFalse, Reason: "ReconciliationFailed", Message: "the quota is not valid"}
	}
	set := func(kind string, c metav1.Condition) {
		c.Type, c.ObservedGeneration, c.LastTransitionTime = kind, quota.Generation, metav1.NewTime(state.Now)
		meta.SetStatusCondition(&status.Conditions, c)
	}
	// Cluster Autoscaler renamed the first condition after 1.36.
	set("Valid", valid)
	set("cluster-autoscaler.kubernetes.io/valid", valid)
	set("Reconciled", reconciled)
	if err != nil {
		return status
	}
	status.Used = &cluster.QuotaAmounts{Resources: corev1.ResourceList{}}
	nodes := slices.DeleteFunc(slices.Clone(state.Nodes), func(node *corev1.Node) bool { return !selects(node) })
	for name, limit := range quota.Spec.Limits.Resources {
		var used int64
		for _, node := range nodes {
			used += cluster.QuotaUse(node, name, state.GPULabel)
		}
		status.Used.Resources[name] = *resource.NewQuantity(used, limit.Format)
	}
	return status
}

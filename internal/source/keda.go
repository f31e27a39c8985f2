package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/words"
)

// applyScaledObjects does what KEDA would on seeing the input: each ScaledObject
// gets its HPA, or brings the one that it has up to date. All else then treats the two alike.
func applyScaledObjects(state *cluster.State) {
	if len(state.ScaledObjects) == 0 {
		return
	}
	made := map[types.NamespacedName]*hpa.Autoscaler{}
	state.Autoscalers = slices.DeleteFunc(slices.Clone(state.Autoscalers), func(a *hpa.Autoscaler) bool {
		owner, found := cluster.Find(state.ScaledObjects, a.Namespace, cluster.ScaledObjectOf(a))
		if found {
			made[types.NamespacedName{Namespace: owner.Namespace, Name: owner.Name}] = a
		}
		return found
	})
	index := cluster.NewIndex(state)
	for _, scaled := range state.ScaledObjects {
		target := scaled.Spec.ScaleTargetRef
		target.APIVersion, target.Kind = cmp.Or(target.APIVersion, "apps/v1"), cmp.Or(target.Kind, cluster.KindDeployment)
		workload := index.Workload(scaled.Namespace, target.APIVersion, target.Kind, target.Name)
		scale := func(replicas int32) {
			if workload != nil && workload.Object != nil {
				setReplicas(workload, replicas)
			}
		}
		if count, err := strconv.ParseUint(scaled.Annotations[cluster.KEDAAnnotationDomain+"/paused-replicas"], 10, 31); err == nil {
			scale(int32(count))
			continue
		}
		if cluster.KEDASwitch(scaled, "paused") {
			continue
		}
		if least := scaled.Spec.Min(); least > 0 && scaled.Spec.IdleReplicaCount == nil && workload != nil && workload.Replicas() == 0 {
			scale(least)
		}
		a := autoscalerOf(state, scaled, made[types.NamespacedName{Namespace: scaled.Namespace, Name: scaled.Name}])
		a.Spec.ScaleTargetRef = target
		a.Default()
		if err := a.Validate(); err != nil {
			state.Findings = append(state.Findings, plan.Malformed(describeScaled(scaled), "its HPA would be refused: "+err.Error()))
			continue
		}
		state.Autoscalers = append(state.Autoscalers, a)
	}
	// A ScaledObject may take over an HPA of the name that it gives, and comes later here.
	slices.Reverse(state.Autoscalers)
	order := func(a, b *hpa.Autoscaler) int { return cmp.Or(kinds.Compare(a, b), cmp.Compare(a.Kind, b.Kind)) }
	slices.SortStableFunc(state.Autoscalers, order)
	state.Autoscalers = slices.CompactFunc(state.Autoscalers, func(a, b *hpa.Autoscaler) bool { return order(a, b) == 0 })
}

func describeScaled(scaled *cluster.ScaledObject) string {
	return cluster.KindScaledObject + " " + scaled.Namespace + "/" + scaled.Name
}

// autoscalerOf keeps the metrics of an HPA that exists, since only KEDA knows their names. existing may be nil.
func autoscalerOf(state *cluster.State, scaled *cluster.ScaledObject, existing *hpa.Autoscaler) *hpa.Autoscaler {
	a := existing.DeepCopy()
	if a == nil {
		a = &hpa.Autoscaler{
			TypeMeta: metav1.TypeMeta{APIVersion: autoscalingv2.SchemeGroupVersion.String(), Kind: hpa.NativeKind},
			ObjectMeta: metav1.ObjectMeta{
				Namespace: scaled.Namespace, Name: cmp.Or(scaled.Spec.Advanced.HPA.Name, "keda-hpa-"+scaled.Name),
				UID: scaled.UID + "/hpa", CreationTimestamp: scaled.CreationTimestamp,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(scaled, scaled.GroupVersionKind())},
			},
		}
		var err error
		if a.Spec.Metrics, err = metricsOf(scaled); err != nil {
			state.Findings = append(state.Findings, plan.Finding{
				Code: plan.TriggerTargetUnknown, Severity: plan.SeverityInfo, Object: describeScaled(scaled), Message: err.Error(),
				Remedy: "add the HPA that KEDA made to the input; the peak does not depend on it",
			})
		}
	}
	a.Spec.MinReplicas, a.Spec.MaxReplicas = new(max(1, scaled.Spec.Min())), scaled.Spec.Max()
	a.Spec.Behavior = scaled.Spec.Advanced.HPA.Behavior.DeepCopy()
	if cluster.KEDASwitch(scaled, "paused-scale-out") {
		a.Spec.Behavior = cmp.Or(a.Spec.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
		a.Spec.Behavior.ScaleUp = &autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.DisabledPolicySelect)}
	}
	if cluster.KEDASwitch(scaled, "paused-scale-in") {
		a.Spec.Behavior = cmp.Or(a.Spec.Behavior, &autoscalingv2.HorizontalPodAutoscalerBehavior{})
		a.Spec.Behavior.ScaleDown = &autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.DisabledPolicySelect)}
	}
	return a
}

// metricsOf gives every trigger a metric. The error names the first whose target had to be taken as 1.
func metricsOf(scaled *cluster.ScaledObject) (metrics []hpa.MetricSpec, guessed error) {
	target := func(of string, kind autoscalingv2.MetricTargetType, text string) autoscalingv2.MetricTarget {
		amount, err := words.ParseQuantity(text)
		if err != nil || amount.Sign() <= 0 {
			amount, guessed = *resource.NewQuantity(1, resource.DecimalSI), cmp.Or(guessed, errors.New("the target of "+kinds.Printable(of)+" is not known, and is taken as 1"))
		}
		switch kind {
		case autoscalingv2.UtilizationMetricType:
			return autoscalingv2.MetricTarget{Type: kind, AverageUtilization: new(int32(min(amount.Value(), largestPercent)))}
		case autoscalingv2.ValueMetricType:
			return autoscalingv2.MetricTarget{Type: kind, Value: &amount}
		}
		return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: &amount}
	}
	external := func(name string, kind autoscalingv2.MetricTargetType, text string) {
		metrics = append(metrics, hpa.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: &hpa.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: name, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{cluster.ScaledObjectLabel: scaled.Name}}},
			Target: target(name, kind, text),
		}})
	}
	modifiers := scaled.Spec.Advanced.ScalingModifiers
	if modifiers.Target != "" {
		external("composite-metric", modifiers.MetricType, modifiers.Target)
	}
	for i, trigger := range scaled.Spec.Triggers {
		m, name := trigger.Metadata, corev1.ResourceName(trigger.Type)
		switch {
		case name == corev1.ResourceCPU || name == corev1.ResourceMemory:
			goal := target(trigger.Type, cmp.Or(trigger.MetricType, autoscalingv2.MetricTargetType(m.Type)), m.Value)
			metric := hpa.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: goal}}
			if m.ContainerName != "" {
				source := &autoscalingv2.ContainerResourceMetricSource{Name: name, Target: goal, Container: m.ContainerName}
				metric = hpa.MetricSpec{Type: autoscalingv2.ContainerResourceMetricSourceType, ContainerResource: source}
			}
			metrics = append(metrics, metric)
		case modifiers.Target != "":
		case trigger.Type == "cron":
			// Its value is the replicas that it asks for.
			external(fmt.Sprintf("s%d-cron", i), trigger.MetricType, "1")
		default:
			external(fmt.Sprintf("s%d-%s", i, trigger.Type), trigger.MetricType, cmp.Or(m.Threshold, m.Value, m.QueueLength, m.ListLength, m.LagThreshold,
				m.MessageCount, m.TargetValue, m.TargetQueryValue, m.TargetMetricValue, m.QueryValue))
		}
	}
	return metrics, guessed
}

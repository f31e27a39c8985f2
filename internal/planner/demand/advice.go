package demand

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// adviseOn raises the findings about one autoscaler.
func (c *collector) adviseOn(o outlook) {
	c.adviseOnHalt(o)
	c.adviseOnSelection(o)
	if a := o.Autoscaler; ptr.Deref(a.Spec.MinReplicas, 1) == 0 && !a.CanWake() {
		c.report(plan.SeverityWarning, plan.ScaleToZeroNeedsExternalMetric, o.object(),
			"add an External or Object metric, such as a queue's length, or set minReplicas to 1",
			"%s has minReplicas 0, but all its metrics come from pods, so nothing could wake it; it stops at 1", o.name())
	}
	for i, metric := range o.Autoscaler.Spec.Metrics {
		var result hpa.MetricResult
		if i < len(o.decision.Metrics) {
			result = o.decision.Metrics[i]
		}
		c.adviseOnReading(o, metric, result)
		c.adviseOnVPA(o, metric)
		c.adviseOnValueTarget(o, metric)
	}
}

func (c *collector) adviseOnHalt(o outlook) {
	switch o.decision.Halt {
	case hpa.HaltNoTarget, hpa.HaltNoSelector:
		c.report(plan.SeverityWarning, plan.TargetUnavailable, o.object(),
			"check scaleTargetRef, and that the workload is in the input or that Tandem may read its scale",
			"%s cannot act: %s", o.name(), o.decision.Why)
	case hpa.HaltPaused:
		if cluster.ScaledObjectOf(o.Autoscaler) != "" {
			break // KEDA put it there, and will wake it.
		}
		c.report(plan.SeverityWarning, plan.PausedAtZero, o.object(),
			"scale the workload to 1 or more to hand it back to its autoscaler",
			"the workload is at zero replicas and %s did not put it there, so no load will wake it", o.name())
	case hpa.HaltAnotherWriter:
		c.report(plan.SeverityWarning, plan.ReplicasHaveAnotherWriter, o.object(),
			"remove spec.replicas from the manifest that is being applied, or have its tool ignore that field",
			"something keeps overwriting the replicas that %s sets, so Tandem has stopped writing them for now", o.name())
	}
	if rivals := o.Target.Rivals; len(rivals) > 0 {
		names := slices.Sorted(slices.Values(append([]string{o.name()}, rivals...)))
		c.report(plan.SeverityWarning, plan.ReplicasHaveAnotherWriter, o.object(),
			"keep one autoscaler, and give it the metrics of the others",
			"%s have the same target", strings.Join(names, " and "))
	}
}

func (c *collector) adviseOnSelection(o outlook) {
	if o.Autoscaler.Spec.SelectionStrategy == hpa.SelectByOwner {
		return
	}
	remedy := "give the workload a label that only its own pods carry, or " + o.setting("selectionStrategy: OwnerReference")
	var foreign []*corev1.Pod
	for _, pod := range o.Target.Foreign {
		if wl := c.ControllerOf(pod); !cluster.Finished(pod) && (wl == nil || wl != o.workload && wl.Top() != o.workload) {
			foreign = append(foreign, pod)
		}
	}
	switch {
	case len(foreign) > 0:
		c.report(plan.SeverityWarning, plan.ForeignPodsSelected, o.object(), remedy,
			"%s counts pods that do not belong to its target: %s", o.name(), firstOf(foreign))
	case len(o.Target.Overlaps) > 0 && len(o.Target.Rivals) == 0:
		c.report(plan.SeverityWarning, plan.ForeignPodsSelected, o.object(), remedy,
			"%s does not scale, because %s selects some of the same pods", o.name(), strings.Join(o.Target.Overlaps, " and "))
	}
}

func firstOf(pods []*corev1.Pod) string {
	if len(pods) == 1 {
		return pods[0].Name
	}
	return fmt.Sprintf("%s and %d more", pods[0].Name, len(pods)-1)
}

// setting words the advice to set a field that only a WorkloadAutoscaler has.
func (o outlook) setting(field string) string {
	if o.Autoscaler.Native() {
		return "make it a WorkloadAutoscaler with " + field
	}
	return "set " + field
}

func (c *collector) adviseOnReading(o outlook, metric hpa.MetricSpec, result hpa.MetricResult) {
	lacking := errors.Is(result.Err, hpa.ErrMissingRequest)
	cause := ""
	if lacking {
		cause = result.Err.Error()
	} else if container := o.containerWithoutRequest(metric); container != "" {
		cause = fmt.Sprintf("missing request for %s in container %s", metric.Name(), container)
	}
	if cause != "" {
		c.report(plan.SeverityWarning, plan.MissingRequests, o.object(),
			fmt.Sprintf("request %s in every container, or use a ContainerResource metric or an AverageValue target", metric.Name()),
			"%s cannot work out a utilization: %s", o.name(), cause)
	}
	if result.Err == nil || lacking {
		return
	}
	effect := "it will not scale down"
	if result.Fallback {
		effect = fmt.Sprintf("its fallback of %d replicas applies", result.Proposal)
	}
	c.report(plan.SeverityWarning, plan.MetricUnavailable, o.object(),
		"check the API that serves the metric; in files, add its values or the autoscaler's status.currentMetrics",
		"%s cannot read %s, so %s: %v", o.name(), result.Name, effect, result.Err)
}

// measuredContainers are those of the next pod whose requests a metric divides by.
func (o outlook) measuredContainers(metric hpa.MetricSpec) []*corev1.Container {
	if o.next == nil || metric.Target().AverageUtilization == nil || metric.Target().AverageValue != nil {
		return nil
	}
	spec := &o.next.pod.Spec
	if metric.Resource != nil && spec.Resources != nil && len(spec.Resources.Requests) > 0 {
		return nil
	}
	var measured []*corev1.Container
	for container := range allContainers(spec) {
		sidecar := ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		named := metric.Resource != nil || metric.ContainerResource != nil && metric.ContainerResource.Container == container.Name
		if named && (sidecar || containerNamed(spec.Containers, container.Name) != nil) {
			measured = append(measured, container)
		}
	}
	return measured
}

func (o outlook) containerWithoutRequest(metric hpa.MetricSpec) string {
	for _, container := range o.measuredContainers(metric) {
		if _, requested := container.Resources.Requests[corev1.ResourceName(metric.Name())]; !requested {
			return container.Name
		}
	}
	return ""
}

func (c *collector) adviseOnVPA(o outlook, metric hpa.MetricSpec) {
	sizer, sized := c.sizerOf(o.workload)
	if !sized || o.Autoscaler.Spec.UtilizationBase == hpa.BaseTemplate {
		return
	}
	moved := slices.ContainsFunc(o.measuredContainers(metric), func(container *corev1.Container) bool {
		return containerNamed(o.next.pod.Spec.Containers, container.Name) != nil && sizer.Controls(container.Name, corev1.ResourceName(metric.Name()))
	})
	if moved {
		c.report(plan.SeverityWarning, plan.HPAVPAConflict, o.object(),
			fmt.Sprintf("%s, use an AverageValue target, or leave %s out of the VPA's controlledResources", o.setting("utilizationBase: Template"), metric.Name()),
			"%s divides by the %s request that VerticalPodAutoscaler/%s moves, so a resize alone changes the replicas", o.name(), metric.Name(), sizer.Name())
	}
}

func (c *collector) adviseOnValueTarget(o outlook, metric hpa.MetricSpec) {
	if target := metric.Target(); target.Value == nil || target.AverageValue != nil {
		return
	}
	// An object's metric is often a latency, which does fall as replicas are added.
	severity := plan.SeverityWarning
	if metric.External == nil {
		severity = plan.SeverityInfo
	}
	c.report(severity, plan.ValueTargetCompounds, o.object(),
		"for so much work a pod, as with a queue, use an AverageValue target",
		"%s has a Value target for %s, which multiplies the replicas again at every sync until the value falls", o.name(), metric.Name())
}

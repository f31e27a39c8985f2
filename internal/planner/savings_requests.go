package planner

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

const (
	// A request is far above use at farAbove times what is needed.
	farAbove = 2
	// usageHeadroom is added to a reading of use, which is of one moment only.
	usageHeadroom = 1.5
)

// need is what one pod of a workload could do with, and who says so.
type need struct {
	amounts map[corev1.ResourceName]int64
	source  string
}

// chargeOverRequests prices what workloads request far beyond their VPA's target, or else their busiest pod's use.
func (t *step) chargeOverRequests(set blockerSet) {
	if len(t.state.Usage)+len(t.state.VerticalPodAutoscalers) == 0 {
		return
	}
	needs := map[*cluster.Workload]need{}
	for _, node := range t.sim.Nodes() {
		counted := map[*cluster.Workload]bool{}
		for _, pod := range node.Pods() {
			wl := t.workloads.ControllerOf(pod)
			if wl == nil || t.workloads.TiedToNode(pod) {
				continue
			}
			wl = wl.Top()
			if _, known := needs[wl]; !known {
				needs[wl] = t.needOf(wl, pod)
			}
			cause, excess := overRequest(wl, simulator.Requests(pod), needs[wl])
			if excess == 0 {
				continue
			}
			if excess *= t.rateOf(node); counted[wl] {
				set[blockerKey{cause.Check, cause.Object}].Hourly += excess
			} else {
				set.charge(cause, excess)
			}
			counted[wl] = true
		}
	}
}

func overRequest(wl *cluster.Workload, requests simulator.Resources, n need) (cause plan.Reason, excess float64) {
	var have, want []string
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if needed, known := n.amounts[name]; known && requests.Get(name) > farAbove*needed {
			excess += provision.SizeCost(only(name, requests.Get(name)-needed))
			have = append(have, simulator.FormatAmount(name, requests.Get(name))+" "+string(name))
			want = append(want, simulator.FormatAmount(name, needed)+" "+string(name))
		}
	}
	if excess == 0 {
		return cause, 0
	}
	return plan.Reason{
		Check: plan.CheckOverRequested, Object: wl.Key(),
		Message: fmt.Sprintf("each pod requests %s, and %s is %s", strings.Join(have, " and "), n.source, strings.Join(want, " and ")),
		Remedy:  "lower its requests, after a look at its use over a week",
	}, excess
}

func (t *step) needOf(wl *cluster.Workload, sample *corev1.Pod) need {
	for _, vpa := range cluster.InNamespace(t.state.VerticalPodAutoscalers, wl.Namespace) {
		if target := vpa.Spec.TargetRef; target == nil || target.Kind != wl.Kind || target.Name != wl.Name || vpa.Status.Recommendation == nil {
			continue
		}
		advised := sample.DeepCopy()
		advised.Status = corev1.PodStatus{}
		for _, advice := range vpa.Status.Recommendation.ContainerRecommendations {
			for _, container := range advised.Spec.Containers {
				for name, amount := range advice.Target {
					if _, requested := container.Resources.Requests[name]; requested && container.Name == advice.ContainerName {
						container.Resources.Requests[name] = amount
					}
				}
			}
		}
		requests := simulator.Requests(advised)
		return need{source: "the target of VPA " + vpa.Name, amounts: map[corev1.ResourceName]int64{
			corev1.ResourceCPU: requests.Get(corev1.ResourceCPU), corev1.ResourceMemory: requests.Get(corev1.ResourceMemory),
		}}
	}
	n := need{source: "1.5 times its busiest pod's use", amounts: map[corev1.ResourceName]int64{}}
	for pod := range wl.AllPods() {
		for name, used := range t.state.Usage[keyOf(pod)] {
			scale := resource.Scale(0)
			if name == corev1.ResourceCPU {
				scale = resource.Milli
			}
			n.amounts[name] = max(n.amounts[name], int64(usageHeadroom*float64(used.ScaledValue(scale))))
		}
	}
	return n
}

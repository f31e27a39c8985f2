package demand

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/plan"
)

// collector gathers one Demand.
type collector struct {
	*Workloads
	demand Demand

	volumeNames sets.Set[types.NamespacedName]
	// namePrefixes are taken by the future pods of some workload.
	namePrefixes sets.Set[types.NamespacedName]
	// superseded running pods already have their successor in the demand.
	superseded sets.Set[*corev1.Pod]
	// resizeBlocked pods wait for room that their node does not have.
	resizeBlocked sets.Set[*corev1.Pod]
	wants         []*want
	quotas        *Quotas
	// bufferQuotas is a copy that buffers are charged to, since their pods never exist.
	bufferQuotas *Quotas
	// buffers have been filled.
	buffers []*buffer
	scaled  []*autoscaled
}

func (w *Workloads) newCollector() *collector {
	return &collector{
		Workloads: w, quotas: w.Quotas(),
		volumeNames: sets.New[types.NamespacedName](), namePrefixes: sets.New[types.NamespacedName](),
		superseded: sets.New[*corev1.Pod](), resizeBlocked: sets.New[*corev1.Pod](),
	}
}

// Collect returns the present demand, and the autoscalers' histories after this
// look at their metrics. leadTime tells how long a node for a pod takes to arrive.
func (w *Workloads) Collect(histories hpa.Histories, leadTime func(*corev1.Pod) time.Duration) (Demand, hpa.Histories) {
	c := w.newCollector()
	c.sortExistingPods()
	c.addMissingDaemons()
	c.addGrowingPods()
	c.wantMissingReplicas()
	histories = c.wantForecastReplicas(histories, leadTime)
	c.wantBuffers(nil)
	c.wantPredictedReplicas(leadTime)
	c.addFuturePods(w.config.MaxFuturePods)
	c.countPredictedPods()
	c.addProspects()
	c.addRequestedClaims()
	return c.finish(), histories
}

func (c *collector) add(pod Pod, claims Claims) {
	c.demand.Pods = append(c.demand.Pods, pod)
	if pod.Replaces != nil {
		c.superseded.Insert(pod.Replaces)
	}
	c.addClaims(claims)
}

func (c *collector) addClaims(claims Claims) {
	for _, claim := range claims.Volumes {
		if key := (types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}); !c.volumeNames.Has(key) {
			c.volumeNames.Insert(key)
			c.demand.Claims.Volumes = append(c.demand.Claims.Volumes, claim)
		}
	}
	c.demand.Claims.Devices = append(c.demand.Claims.Devices, claims.Devices...)
}

func (c *collector) report(severity plan.Severity, code plan.FindingCode, object, remedy, format string, args ...any) {
	c.demand.Findings = append(c.demand.Findings, plan.Finding{
		Code: code, Severity: severity, Object: object, Message: fmt.Sprintf(format, args...), Remedy: remedy,
	})
}

func (c *collector) finish() Demand {
	slices.SortStableFunc(c.demand.Workloads, func(a, b plan.Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	slices.SortFunc(c.demand.Findings, func(a, b plan.Finding) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	c.demand.Findings = slices.Compact(c.demand.Findings)
	return c.demand
}

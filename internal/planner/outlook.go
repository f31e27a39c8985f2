package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// lateToStop is how long past its deadline a terminating pod is still taken to be about to go.
const lateToStop = 30 * time.Second

// prepareForDemand makes the simulation the cluster as the demand will find it. Call finish once the demand is placed.
func (d *decision) prepareForDemand() (finish func()) {
	d.keepPendingPodsRunnable()
	leaving, expendable := d.removeLeavingPods(), d.addExpendablePods()
	d.foreseePreemptions(expendable)
	return func() {
		for _, pod := range expendable {
			d.sim.RemovePod(pod)
		}
		// Scale-down counts on no room before it is free.
		for _, pod := range leaving {
			d.sim.AddPod(pod, d.sim.Node(pod.Spec.NodeName))
		}
		d.checkProspects()
	}
}

// removeLeavingPods frees the room of the terminating pods that will be gone before
// a node could boot. A node ordered in their stead would come too late to be used.
func (d *decision) removeLeavingPods() []*corev1.Pod {
	if len(d.demand.Pods) == 0 {
		return nil
	}
	var leaving []*corev1.Pod
	for _, pod := range d.demand.Terminating {
		if left := pod.DeletionTimestamp.Sub(d.state.Now); left > -lateToStop && left < d.shortestBoot(pod) && d.sim.RemovePod(pod) {
			leaving = append(leaving, pod)
		}
	}
	return leaving
}

func (d *decision) shortestBoot(pod *corev1.Pod) time.Duration {
	var shortest time.Duration
	for _, group := range d.assessment.Groups {
		if (shortest == 0 || group.BootTime < shortest) &&
			slices.ContainsFunc(group.Templates, func(t nodegroups.Template) bool { return simulator.Selects(pod, t.Node) }) {
			shortest = group.BootTime
		}
	}
	return cmp.Or(shortest, d.config.Groups.DefaultBootTime)
}

// keepPendingPodsRunnable plans a pending pod as it is, if the VPA would make it larger than every node.
func (d *decision) keepPendingPodsRunnable() {
	for i := range d.demand.Pods {
		if pod := &d.demand.Pods[i]; pod.AsItIs != nil && d.excessOf(pod.Pod) != nil {
			pod.Pod, pod.SizedBy = pod.AsItIs, ""
		}
	}
}

// checkProspects warns of next pods that are larger than every node, before one is created.
func (d *decision) checkProspects() {
	for _, pod := range d.demand.Prospects {
		e := d.excessOf(pod.Pod)
		if e == nil {
			continue
		}
		_, name, _ := strings.Cut(pod.Owner, "/")
		finding := plan.Finding{
			Code: plan.JobExceedsNodes, Severity: plan.SeverityWarning, Object: pod.Namespace + "/" + name,
			Message: fmt.Sprintf("%s makes pods of %s; the largest that fits, on %s, has %s", pod.Owner, e.Asks, e.Where, e.Fits),
			Remedy:  fmt.Sprintf("keep its requests within %s, or add a group of larger nodes", e.Fits),
		}
		if pod.SizedBy != "" {
			finding = e.OfRecommendation(pod)
		}
		if !slices.ContainsFunc(d.grown.Findings, func(f plan.Finding) bool { return f.Code == finding.Code && f.Object == finding.Object }) {
			d.demand.Findings = append(d.demand.Findings, finding)
		}
	}
}

// excessOf is nil if the pod's cpu and memory fit a new node or one outside the
// groups, and also if it may run on none, since its size is then not the cause.
func (d *decision) excessOf(pod *corev1.Pod) *grow.Excess {
	needs := simulator.Requests(pod)
	var closest grow.Excess
	for _, group := range d.provisioner.Groups {
		for _, offer := range group.Offers {
			if simulator.Selects(pod, offer.Template.Node) && closest.Holds(needs, group.ID, offer.Free) {
				return nil
			}
		}
	}
	if closest.Where == "" {
		return nil
	}
	for _, node := range d.sim.Nodes() {
		if d.assessment.GroupOf(node.Name()) == "" && simulator.Selects(pod, node.Object()) && closest.Holds(needs, node.Name(), node.Allocatable) {
			return nil
		}
	}
	return &closest
}

package gang

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/simulator"
)

// These three are Cluster Autoscaler's.
const (
	bookingTime = 10 * time.Minute
	// requestLife is how long a request is tried, and retention how long one that has ended is kept.
	requestLife, retention = 7 * 24 * time.Hour, 7 * 24 * time.Hour
)

// templateWait allows for a request that is seen before its PodTemplates, which come by another watch.
const templateWait = 30 * time.Second

// gatherRequests makes a set of each ProvisioningRequest that is Tandem's to serve. A pod that
// consumes a request takes the place of one of its stand-ins, and never orders a node by itself.
func (p *planner) gatherRequests() {
	if p.noteIgnoredRequests(); !p.config.Requests {
		return
	}
	if slices.Contains(p.State.Unread, cluster.KindProvisioningRequest) {
		p.warnUnread("provisioningrequests.autoscaling.x-k8s.io", "no request is served")
	}
	waiting := p.take(func(pod demand.Pod) string {
		if name := cluster.RequestOf(pod.Pod); name != "" {
			return pod.Namespace + "/" + name
		}
		return ""
	})
	scheduled := p.scheduledConsumers()
	for _, request := range p.State.ProvisioningRequests {
		if !p.serves(request) || request.DeletionTimestamp != nil || request.Over() && !p.isObsolete(request) {
			continue
		}
		name := request.Namespace + "/" + request.Name
		s := &set{
			report: plan.Gang{Kind: plan.GangRequest, Name: name}, subject: operation.Subject{Name: name, UID: request.UID},
			created: request.CreationTimestamp.Time, standing: candidate, bookedUntil: p.now.Add(bookingTime),
		}
		p.sets = append(p.sets, s)
		if likes := p.review(s, request, len(scheduled[name])); s.standing != excluded {
			if rest := p.fill(s, request, likes, scheduled[name], waiting[name]); len(waiting[name]) > 0 {
				waiting[name] = rest
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		p.others = append(slices.Clip(p.others), orderingNothing(waiting[name])...)
	}
}

func (p *planner) noteIgnoredRequests() {
	for _, request := range p.State.ProvisioningRequests {
		finding := plan.Finding{Code: plan.ProvisioningRequestIgnored, Severity: plan.SeverityInfo, Object: request.Namespace + "/" + request.Name}
		switch class := request.Spec.ProvisioningClassName; {
		case request.Over():
			continue
		case class != cluster.ClassCheckCapacity && class != cluster.ClassAtomicScaleUp:
			finding.Message = fmt.Sprintf("no room is planned for this ProvisioningRequest, whose class is %q", class)
			finding.Remedy = "unless another controller serves that class, use " + cluster.ClassAtomicScaleUp + " or " + cluster.ClassCheckCapacity
		case !p.config.Requests && p.serves(request):
			finding.Message, finding.Remedy = "no room is planned for this ProvisioningRequest", "set --enable-provisioning-requests"
		default:
			continue
		}
		p.findings = append(p.findings, finding)
	}
}

func (p *planner) serves(request *cluster.ProvisioningRequest) bool {
	switch request.Spec.ProvisioningClassName {
	case cluster.ClassCheckCapacity:
		return request.Spec.Parameters[cluster.ParameterProcessorInstance] == p.config.ProcessorInstance
	case cluster.ClassAtomicScaleUp:
		return p.config.ProcessorInstance == ""
	}
	return false
}

func (p *planner) isObsolete(request *cluster.ProvisioningRequest) bool {
	var last time.Time
	for _, c := range request.Status.Conditions {
		if c.LastTransitionTime.After(last) {
			last = c.LastTransitionTime.Time
		}
	}
	return !last.IsZero() && p.now.Sub(last) > retention
}

// scheduledConsumers returns, by request, the pods that have had their node. One that has finished has used its place up.
func (p *planner) scheduledConsumers() map[string][]*corev1.Pod {
	if !slices.ContainsFunc(p.State.ProvisioningRequests, func(r *cluster.ProvisioningRequest) bool { return !r.Over() }) {
		return nil
	}
	scheduled := map[string][]*corev1.Pod{}
	for _, pod := range p.State.Pods {
		if name := cluster.RequestOf(pod); name != "" && cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName) != "" {
			scheduled[pod.Namespace+"/"+name] = append(scheduled[pod.Namespace+"/"+name], pod)
		}
	}
	return scheduled
}

// reject fails a request that cannot be served as it is written.
func (p *planner) reject(s *set, cause plan.GangCause, message string) {
	s.exclude(plan.GangFailed, cause, message, "")
	p.findings = append(p.findings, plan.Finding{
		Code: plan.ProvisioningRequestInvalid, Severity: plan.SeverityWarning, Object: s.report.Name, Message: message, Remedy: "correct that, and create the request again",
	})
}

// review finds where a request is in its life, and returns a pod like those of each of its sets.
func (p *planner) review(s *set, request *cluster.ProvisioningRequest, scheduled int) (likes []*corev1.Pod) {
	s.report.Pods = max(0, request.Pods()-scheduled)
	provisioned := meta.FindStatusCondition(request.Status.Conditions, cluster.RequestProvisioned)
	life, invalid := lifeOf(request)
	unusable := plan.FailedToCreatePods
	switch {
	case request.Over():
		s.report.Pods = 0
		s.exclude(plan.GangObsolete, "", "it ended over 7 days ago", "")
	case request.Is(cluster.RequestProvisioned):
		s.standing, unusable = established, plan.FailedToBookCapacity
		if since := provisioned.LastTransitionTime; !since.IsZero() {
			s.bookedUntil = since.Add(bookingTime)
		}
		if scheduled >= request.Pods() {
			s.exclude(plan.GangReleased, plan.CapacityBookingConsumed, "all its pods have been scheduled", "")
		} else if !p.now.Before(s.bookedUntil) {
			s.exclude(plan.GangReleased, plan.CapacityReservationTimeExpired, "its room was held for 10 minutes, and "+words.Count(s.report.Pods, "pod")+" did not take it", "")
		}
	case invalid != nil:
		p.reject(s, plan.InvalidParameter, invalid.Error())
	case !s.created.IsZero() && p.now.Sub(s.created) > life:
		s.exclude(plan.GangFailed, plan.RequestExpired, fmt.Sprintf("it was not provisioned within %s", life), "")
	case provisioned != nil && provisioned.Reason == string(plan.CapacityIsNotFound) && p.backsOff(s):
		s.exclude(plan.GangRefused, plan.CapacityIsNotFound, provisioned.Message, "")
	}
	if s.standing == excluded {
		return nil
	}
	if request.Pods() > p.MaxPods {
		p.reject(s, unusable, fmt.Sprintf("it asks for %s, and --max-future-pods allows %d", words.Count(request.Pods(), "pod"), p.MaxPods))
		return nil
	}
	for _, podSet := range request.Spec.PodSets {
		template, found := cluster.Find(p.State.PodTemplates, request.Namespace, podSet.PodTemplateRef.Name)
		switch name := podSet.PodTemplateRef.Name; {
		case found:
			likes = append(likes, p.Workloads.PodFrom(template))
			continue
		case slices.Contains(p.State.Unread, "PodTemplate"):
			p.warnUnread("podtemplates", "no ProvisioningRequest is served")
			s.exclude(plan.GangPostponed, plan.FailedToCheckCapacity, "PodTemplates cannot be read", "")
		case request.ResourceVersion != "" && p.now.Sub(s.created) < templateWait:
			s.exclude(plan.GangPostponed, plan.FailedToCheckCapacity, "PodTemplate "+name+" has not been seen yet", "")
		default:
			p.reject(s, unusable, "PodTemplate "+name+" does not exist")
		}
		return nil
	}
	return likes
}

// lifeOf is how long after its creation a request may still be provisioned.
func lifeOf(request *cluster.ProvisioningRequest) (time.Duration, error) {
	text, given := request.Spec.Parameters[cluster.ParameterValidUntilSeconds]
	if !given {
		return requestLife, nil
	}
	seconds, err := strconv.ParseInt(text, 10, 32)
	if err != nil || seconds < 1 {
		return 0, fmt.Errorf("the parameter %s is %q, and must be a whole number above 0", cluster.ParameterValidUntilSeconds, text)
	}
	return min(requestLife, time.Duration(seconds)*time.Second), nil
}

// fill gives the set the consumers that wait, and a stand-in for each that is yet to come. It returns the consumers that it has no place for.
func (p *planner) fill(s *set, request *cluster.ProvisioningRequest, likes, scheduled []*corev1.Pod, waiting []demand.Pod) (rest []demand.Pod) {
	places := newPlaces(request, likes)
	for _, pod := range scheduled {
		places.take(pod)
	}
	if s.standing == established {
		// A reserved node admits only the pods that the plan has.
		waiting = append(waiting, p.overlooked(request.Namespace, waiting, func(pod *corev1.Pod) bool { return cluster.RequestOf(pod) == request.Name })...)
	}
	for _, pod := range waiting {
		// One that replaces a failed pod finds its place used up, and must still get onto the booked nodes.
		if pod.Urgency == demand.Needed && pod.Replaces == nil && places.take(pod.Pod) || s.standing == established {
			s.pods = append(s.pods, pod)
		} else {
			rest = append(rest, pod)
		}
	}
	for i, place := range places {
		standIns, claims := p.Workloads.Requested(request, i, place.like, place.left)
		p.Provisioner.Simulator.AddClaims(claims.Volumes, claims.Devices)
		s.pods = append(s.pods, standIns...)
	}
	checksOnly := request.Spec.ProvisioningClassName == cluster.ClassCheckCapacity
	if checksOnly || s.standing == established {
		s.pods = orderingNothing(s.pods)
	}
	if s.standing != established {
		s.need, s.noRetry = len(s.pods), checksOnly && request.Spec.Parameters[cluster.ParameterNoRetry] == "true"
	}
	return rest
}

// places has what is left of each of a request's pod sets.
type places []place

type place struct {
	like *corev1.Pod
	size float64
	left int
}

func newPlaces(request *cluster.ProvisioningRequest, likes []*corev1.Pod) places {
	all := make(places, len(likes))
	for i, like := range likes {
		all[i] = place{like, sizeOf(like), int(request.Spec.PodSets[i].Count)}
	}
	return all
}

func sizeOf(pod *corev1.Pod) float64 { return provision.SizeCost(simulator.Requests(pod).All()) }

// take uses up a place in the set that a consumer is most like. Nothing on a pod names its set, and admission may have changed it.
func (all places) take(pod *corev1.Pod) bool {
	size := sizeOf(pod)
	var best *place
	for i := range all {
		next := &all[i]
		if next.left > 0 && (best == nil || cmp.Or(next.differences(pod)-best.differences(pod), cmp.Compare(math.Abs(next.size-size), math.Abs(best.size-size))) < 0) {
			best = next
		}
	}
	if best != nil {
		best.left--
	}
	return best != nil
}

// differences counts the template's node selectors that the pod lacks.
func (p *place) differences(pod *corev1.Pod) (n int) {
	for key, value := range p.like.Spec.NodeSelector {
		if pod.Spec.NodeSelector[key] != value {
			n++
		}
	}
	return n
}

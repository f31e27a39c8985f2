package gang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
)

// failure is an attempt that left a set short.
type failure struct {
	placed  int
	domain  string
	reasons []plan.Reason
	// postponed is set if the attempt was cut short, and so proves nothing.
	postponed bool
}

func (s *set) noteFailure(f *failure) {
	if s.failure == nil || f.placed > s.failure.placed {
		s.failure = f
	}
}

// failureOf gathers the reasons of the pods that an attempt left over.
func (p *planner) failureOf(s *set, placed int, domain string, pods []demand.Pod, grown grow.Result) *failure {
	f := &failure{placed: placed, domain: domain}
	members := make(map[string]bool, len(pods))
	for _, pod := range pods {
		members[keyOf(pod.Pod)] = pod.Urgency == demand.Needed
	}
	seen := map[plan.Reason]bool{}
	for _, unplaced := range grown.Unplaced {
		for _, reason := range unplaced.Reasons {
			if members[unplaced.Pod] && !seen[reason] {
				seen[reason], f.reasons = true, append(f.reasons, reason)
				f.postponed = f.postponed || reason.Check == plan.CheckTimeBudget || reason.Check == plan.CheckSettling
			}
		}
	}
	for _, ruledOut := range p.topologyReasons(s) {
		f.reasons = append(slices.DeleteFunc(f.reasons, func(r plan.Reason) bool { return r.NodeGroup == ruledOut.NodeGroup }), ruledOut)
	}
	for i, reason := range f.reasons {
		switch reason.Check {
		case plan.CheckMaxSize:
			f.reasons[i].Message = strings.Replace(reason.Message, "the group is at", "the group would pass", 1)
		case plan.CheckPresentNodes:
			f.reasons[i].Message, f.reasons[i].Remedy = "its class only checks for room, and orders no node", "use the class "+cluster.ClassAtomicScaleUp
		case plan.CheckClusterLimit:
			f.reasons[i].Message = strings.TrimSuffix(reason.Message, "; the next plan continues")
		}
	}
	return f
}

// topologyReasons rules out the groups whose new nodes are not sure to share a domain.
func (p *planner) topologyReasons(s *set) (reasons []plan.Reason) {
	for _, group := range p.Provisioner.Groups {
		if s.key == "" || len(group.Templates) == 0 || isCertain(group, s.key) {
			continue
		}
		reason := plan.Reason{
			NodeGroup: group.ID, Check: plan.CheckGangTopology,
			Message: "its new nodes are not sure to agree on " + s.key, Remedy: "use a group whose nodes all have the same " + s.key,
		}
		if _, labelled := group.Templates[0].Node.Labels[s.key]; !labelled {
			reason.Message = "its new nodes are not known to have the label " + s.key
		}
		reasons = append(reasons, reason)
	}
	return reasons
}

// exclude leaves a set out of the plan untried.
func (s *set) exclude(state plan.GangState, cause plan.GangCause, message, remedy string) {
	s.standing, s.report.State, s.report.Cause, s.report.Message = excluded, state, cause, message
	if remedy != "" {
		s.report.Reasons = []plan.Reason{{Check: plan.CheckGang, Message: message, Remedy: remedy}}
	}
}

// describe gives each set its state, and lists the pods of those that were left out.
func (p *planner) describe(result *Result) {
	result.Pods, result.Findings = slices.Clip(p.Demand.Pods), append(result.Findings, p.findings...)
	p.explainConsumers(result)
	for _, s := range p.sets {
		if s.report.MinCount = s.need; len(s.pods) > 0 {
			s.report.Pods = len(s.pods)
		}
		switch {
		case s.standing == established && s.report.Kind == plan.GangPodGroup:
			continue
		case s.standing == established:
			p.describeBooking(s)
		case s.standing != excluded:
			p.describeRoom(s)
		case s.failure != nil:
			p.describeFailure(s)
		}
		if s.standing == excluded {
			p.listUnplaced(s, result)
		} else if s.key != "" {
			s.report.Domain = s.key + "=" + s.domain
		}
		if s.report.Kind == plan.GangPodGroup {
			s.report.Cause = ""
		} else if s.report.State == plan.GangRefused {
			s.report.Until = p.backoffOf(s).until().UTC()
		}
		result.Gangs = append(result.Gangs, s.report)
	}
	slices.SortFunc(result.Gangs, func(a, b plan.Gang) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind)) })
}

// explainConsumers says why no node is ordered for the pods that consume a request, or stand in for its booking.
func (p *planner) explainConsumers(result *Result) {
	if !p.config.Requests || len(result.Unplaced) == 0 {
		return
	}
	requestOf := map[string]string{}
	for _, pod := range result.Pods {
		if name := cluster.RequestOf(pod.Pod); pod.Origin == plan.OriginRequested {
			requestOf[keyOf(pod.Pod)] = strings.TrimPrefix(pod.Owner, cluster.KindProvisioningRequest+"/")
		} else if name != "" {
			requestOf[keyOf(pod.Pod)] = name
		}
	}
	for i, unplaced := range result.Unplaced {
		if name := requestOf[unplaced.Pod]; name != "" && len(unplaced.Reasons) == 1 && unplaced.Reasons[0].Check == plan.CheckPresentNodes {
			result.Unplaced[i].Reasons = []plan.Reason{{
				Check: plan.CheckConsumesRequest, Message: "no node has room for it, and ProvisioningRequest " + name + " orders none now",
				Remedy: "make a new request; --steer-pods keeps other pods off a request's nodes",
			}}
		}
	}
}

func (p *planner) describeBooking(s *set) {
	s.report.State, s.report.Until = plan.GangBooked, s.bookedUntil.UTC()
	s.report.Message = "room is held for " + words.Count(len(s.placed), "pod")
	if lost := len(s.pods) - len(s.placed); lost > 0 {
		s.report.Message += fmt.Sprintf("; that for %d more has been taken or lost", lost)
	}
}

func (p *planner) describeRoom(s *set) {
	awaited, now, starting := map[*provision.Slot]bool{}, 0, ""
	for _, placed := range s.placed {
		slot := placed.Slot
		if !placed.Waits && placed.Pod.Urgency == demand.Needed {
			now++
		}
		if slot.State == plan.NodePresent || awaited[slot] {
			continue
		}
		if awaited[slot] = true; s.report.Awaits == nil {
			s.report.Awaits = map[string]int{}
		}
		s.report.Awaits[slot.Group]++
		if a := slot.Arrival; a != nil && a.Stage != nodegroups.StageOrdered && starting == "" {
			starting = fmt.Sprintf("; node %s is waiting for %s", a.Node.Name, a.WaitingFor)
		}
	}
	if now >= s.need {
		s.report.State, s.report.Cause, s.report.Message = plan.GangReady, plan.CapacityIsFound, "usable nodes have room for "+words.Count(now, "pod")
		if s.operation.ID != "" {
			s.report.Cause = plan.CapacityIsProvisioned
		}
		return
	}
	s.report.State, s.report.Cause, s.report.Message = plan.GangWaiting, plan.WaitingForNodes, "waiting for nodes that are joining the cluster"
	var parts []string
	for _, group := range slices.Sorted(maps.Keys(s.report.Awaits)) {
		parts = append(parts, fmt.Sprintf("%d of %s", s.report.Awaits[group], group))
	}
	if len(parts) > 0 {
		s.report.Message = fmt.Sprintf("waiting for %s: %s%s", words.Count(len(awaited), "node"), strings.Join(parts, ", "), starting)
	}
}

func (p *planner) describeFailure(s *set) {
	f := s.failure
	if f.postponed {
		s.exclude(plan.GangPostponed, plan.FailedToCheckCapacity, "it is left for the next plan, since this one could not judge all of its pods", "")
		return
	}
	where := ""
	if f.domain != "" {
		where = fmt.Sprintf(" in the best domain, %s=%s", s.key, f.domain)
	} else if s.key != "" {
		where = " on nodes that agree on " + s.key
	}
	message := fmt.Sprintf("it needs room for %s at once, and would find it for %d%s", words.Count(s.need, "pod"), f.placed, where)
	state := plan.GangRefused
	if s.noRetry {
		state = plan.GangFailed
	}
	s.exclude(state, plan.CapacityIsNotFound, message, "")
	s.report.Reasons = f.reasons
}

func (p *planner) listUnplaced(s *set, result *Result) {
	first := plan.Reason{Check: plan.CheckGang, Message: fmt.Sprintf("%s %s gets no room: %s", s.report.Kind, s.report.Name, s.report.Message)}
	reasons := s.report.Reasons
	switch {
	case s.failure == nil && len(reasons) > 0:
		first.Remedy, reasons = reasons[0].Remedy, nil
	case s.report.State == plan.GangPostponed:
		first.Check, first.Remedy = plan.CheckTimeBudget, "wait for the next plan, or raise --planning-budget"
	default:
		first.Remedy = "make room for the rest, or ask for fewer pods at once"
	}
	reasons = append([]plan.Reason{first}, reasons...)
	for _, pod := range s.pods {
		pod.Gang = s.id()
		result.Pods = append(result.Pods, pod)
		result.Unplaced = append(result.Unplaced, plan.Unplaced{Pod: keyOf(pod.Pod), Origin: pod.Origin, Owner: pod.Owner, Reasons: reasons})
	}
}

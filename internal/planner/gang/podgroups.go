package gang

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/words"
)

// gatherPodGroups makes a set of each PodGroup that has pods without a node, and that ties them to each other.
func (p *planner) gatherPodGroups() {
	if slices.Contains(p.State.Unread, cluster.KindPodGroup) {
		if slices.ContainsFunc(p.others, func(pod demand.Pod) bool { return pod.Gang != "" }) {
			p.warnUnread("podgroups.scheduling.k8s.io", "pods of PodGroups are planned one by one, so nodes may be ordered for part of a gang")
		}
		return
	}
	waiting := p.take(func(pod demand.Pod) string {
		if pod.Gang == "" || p.config.Requests && cluster.RequestOf(pod.Pod) != "" {
			return ""
		}
		if group, found := cluster.Find(p.State.PodGroups, pod.Namespace, cluster.PodGroupOf(pod.Pod)); found && !group.Binds() {
			return ""
		}
		return pod.Gang
	})
	running := p.runningMembers(waiting)
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		p.sets = append(p.sets, p.podGroupSet(name, waiting[name], running[name]))
	}
}

func (p *planner) warnUnread(resource, effect string) {
	p.findings = append(p.findings, plan.Finding{
		Code: plan.GangsUnread, Severity: plan.SeverityWarning, Object: resource,
		Message: "they cannot be read: " + effect, Remedy: "let Tandem list and watch " + resource,
	})
}

// runningMembers returns the pods that have a node and will keep it, for the groups that have others waiting.
func (p *planner) runningMembers(waiting map[string][]demand.Pod) map[string][]*corev1.Pod {
	if len(waiting) == 0 {
		return nil
	}
	replaced := map[string]bool{}
	for _, pods := range waiting {
		for _, pod := range pods {
			if pod.Replaces != nil && pod.Urgency == demand.Needed {
				replaced[keyOf(pod.Replaces)] = true
			}
		}
	}
	running := map[string][]*corev1.Pod{}
	for _, pod := range p.Demand.Bound {
		if group := cluster.PodGroupOf(pod); group != "" && pod.DeletionTimestamp == nil && !replaced[keyOf(pod)] {
			running[pod.Namespace+"/"+group] = append(running[pod.Namespace+"/"+group], pod)
		}
	}
	return running
}

func (p *planner) podGroupSet(name string, pods []demand.Pod, running []*corev1.Pod) *set {
	s := &set{report: plan.Gang{Kind: plan.GangPodGroup, Name: name}, subject: operation.Subject{Name: name}, pods: pods, standing: candidate}
	namespace, short, _ := strings.Cut(name, "/")
	group, found := cluster.Find(p.State.PodGroups, namespace, short)
	if !found {
		s.exclude(plan.GangRefused, "", "it does not exist, and the scheduler does not look at its pods until it does", "create the PodGroup, or add it to the input")
		return s
	}
	s.subject.UID, s.created = group.UID, group.CreationTimestamp.Time
	s.need, s.key = max(0, group.MinCount()-len(running)), group.TopologyKey()
	for _, pod := range running {
		if node, found := cluster.Find(p.State.Nodes, "", pod.Spec.NodeName); found && !s.fixed && s.key != "" {
			s.domain, s.fixed = node.Labels[s.key]
		}
	}
	switch have := needed(pods); {
	case s.need == 0:
		if s.standing = established; !s.fixed {
			s.key = ""
		}
	case have >= s.need:
	case have+len(p.overlooked(namespace, pods, func(pod *corev1.Pod) bool { return cluster.PodGroupOf(pod) == short })) >= s.need:
		s.exclude(plan.GangPostponed, "", "some of its pods may not cause an order yet", "wait until they are older than their scale-up delay")
	default:
		s.exclude(plan.GangRefused, "", fmt.Sprintf("it has %s, and the scheduler starts none until there are %d", words.Count(have+len(running), "pod"), group.MinCount()),
			"add pods to the group, or lower its minCount")
	}
	return s
}

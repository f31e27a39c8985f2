package shrink

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
)

const doNotDisrupt = "karpenter.sh/do-not-disrupt"

// DisruptionBudget bounds how many nodes consolidation may have out of service at once.
type DisruptionBudget struct {
	text string
	// nodes is a count, or a percentage of the managed nodes.
	nodes   int
	percent bool
	// schedule is nil for a budget that is always active.
	schedule cron.Schedule
	duration time.Duration
}

// ParseDisruptionBudget reads nodes=N or nodes=N%, which ;schedule=CRON;duration=8h;timezone=ZONE may follow.
func ParseDisruptionBudget(text string) (DisruptionBudget, error) {
	b, fields := DisruptionBudget{text: text}, map[string]string{}
	for field := range strings.SplitSeq(strings.TrimSuffix(strings.TrimSpace(text), ";"), ";") {
		key, value, _ := strings.Cut(field, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case key != "nodes" && key != "schedule" && key != "duration" && key != "timezone" || value == "":
			return b, fmt.Errorf("%q is not nodes=, schedule=, duration= or timezone= with a value", field)
		case fields[key] != "":
			return b, fmt.Errorf("%s is given twice", key)
		}
		fields[key] = value
	}
	digits, percent := strings.CutSuffix(fields["nodes"], "%")
	nodes, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || percent && nodes > 100 {
		return b, errors.New("nodes must be a whole number, or a whole percentage up to 100%")
	}
	b.nodes, b.percent = int(nodes), percent
	if len(fields) == 1 {
		return b, nil
	}
	if b.duration, err = time.ParseDuration(fields["duration"]); err != nil || b.duration <= 0 || fields["schedule"] == "" {
		return b, errors.New("a timed budget needs both a schedule and a duration such as 8h")
	}
	b.schedule, err = parseSchedule(fields["schedule"], fields["timezone"])
	return b, err
}

func parseSchedule(text, timezone string) (cron.Schedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New("give the schedule's time zone as timezone=ZONE")
	}
	schedule, err := cluster.ParseSchedule(text, timezone)
	if err != nil {
		return nil, err
	}
	// Any date that exists comes within the parser's five years of this one.
	if schedule.Next(time.Unix(0, 0)).IsZero() {
		return nil, fmt.Errorf("schedule %q never comes", text)
	}
	return schedule, nil
}

func (b DisruptionBudget) String() string { return b.text }

func (b DisruptionBudget) activeAt(now time.Time) bool {
	return b.schedule == nil || !b.schedule.Next(now.Add(-b.duration)).After(now)
}

// allowance is what the lowest active budget leaves to consolidation.
type allowance struct {
	budget DisruptionBudget
	// most is for all the nodes that are out of service, and out counts those that are.
	most, out int
}

func (p *planner) newAllowance() allowance {
	a, managed := allowance{most: len(p.State.Nodes)}, 0
	for _, group := range p.Assessment.Groups {
		managed += len(group.Members)
		for _, node := range group.Members {
			if state := p.Assessment.StateOf(node.Name); state == nodegroups.NodeBeingDeleted || state == nodegroups.NodeUnready {
				a.out++
			}
		}
	}
	for _, b := range p.config.Consolidation.Budgets {
		most := b.nodes
		if b.percent {
			most = (b.nodes*managed + 99) / 100
		}
		if most < a.most && b.activeAt(p.State.Now) {
			a.budget, a.most = b, most
		}
	}
	return a
}

func (a allowance) left() int { return a.most - a.out }

func (a allowance) reason() plan.Reason {
	message := fmt.Sprintf("--disruption-budget %s allows %s at once", a.budget, words.Count(a.most, "node"))
	if a.out > 0 {
		message += fmt.Sprintf(", and %s unready, leaving or planned to", words.Whole(a.out)+words.Pick(a.out, " is", " are"))
	}
	return plan.Reason{Check: plan.CheckDisruptionBudget, Message: message, Remedy: "wait, or raise --disruption-budget"}
}

// undisruptable lists Karpenter's annotations on a node and its pods. On a pod it may be a duration from its start.
func (r *Inspector) undisruptable(node *corev1.Node, pods []*corev1.Pod) (reasons []plan.Reason) {
	if node.Annotations[doNotDisrupt] == "true" {
		reasons = append(reasons, plan.Reason{Check: plan.CheckDoNotDisrupt, Message: "the node is annotated " + doNotDisrupt + "=true", Remedy: "remove the annotation"})
	}
	for _, pod := range pods {
		value, annotated := pod.Annotations[doNotDisrupt]
		if !annotated {
			continue
		}
		lasts, err := time.ParseDuration(value)
		if value == "true" || err == nil && (pod.Status.StartTime == nil || r.state.Now.Sub(pod.Status.StartTime.Time) < lasts) {
			reasons = append(reasons, plan.Reason{
				Check: plan.CheckDoNotDisrupt, Message: "pod " + nameOf(pod) + " is annotated " + doNotDisrupt + "=" + value, Remedy: "remove the annotation, or wait for the pod to end",
			})
		}
	}
	return reasons
}

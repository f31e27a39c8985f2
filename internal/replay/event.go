package replay

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/internal/world"
)

// Action is what an Event does.
type Action string

// The actions.
const (
	// FailNode loses the named node, or the busiest of the named group.
	FailNode Action = "fail-node"
	// FailZone loses a zone's nodes, and none can be launched there.
	FailZone Action = "fail-zone"
	// StockOut makes the cloud refuse a group's orders.
	StockOut Action = "stock-out"
	// Recommend changes a VerticalPodAutoscaler's recommendation.
	Recommend Action = "vpa"
)

// Event is something scripted to happen during a replay.
type Event struct {
	At      time.Duration
	Action  Action
	Subject string
	// For is how long a zone or a group stays out. Zero means to the end.
	For time.Duration
	// Container may be empty if the VPA's pods have only one.
	Container string
	Target    corev1.ResourceList
	// FollowUsage makes the cpu target follow what the pods use from then on.
	FollowUsage bool
}

// ParseEvent reads TIME,ACTION=SUBJECT[,KEY=VALUE...], such as 10m,fail-zone=a,for=5m.
func ParseEvent(text string) (Event, error) {
	fields := strings.Split(text, ",")
	at, err := time.ParseDuration(strings.TrimSpace(fields[0]))
	if err != nil || at < 0 || len(fields) < 2 {
		return Event{}, errors.New("must be a time and an action, such as 10m,fail-zone=a,for=5m")
	}
	action, subject, _ := strings.Cut(strings.TrimSpace(fields[1]), "=")
	event := Event{At: at, Action: Action(action), Subject: subject}
	if subject == "" || !slices.Contains([]Action{FailNode, FailZone, StockOut, Recommend}, event.Action) {
		return Event{}, fmt.Errorf("%q is not one of fail-node=NAME, fail-zone=ZONE, stock-out=GROUP and vpa=NAME", fields[1])
	}
	for _, field := range fields[2:] {
		key, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		if err := event.set(key, value); err != nil {
			return Event{}, err
		}
	}
	if event.Action == Recommend && len(event.Target) == 0 && !event.FollowUsage {
		return Event{}, errors.New("vpa needs cpu=AMOUNT, cpu=usage or memory=AMOUNT")
	}
	return event, nil
}

func (e *Event) set(key, value string) (err error) {
	switch resizes := e.Action == Recommend; {
	case key == "for" && (e.Action == FailZone || e.Action == StockOut):
		if e.For, err = time.ParseDuration(value); err != nil || e.For <= 0 {
			return fmt.Errorf("for is %q; it takes a duration such as 5m", value)
		}
	case resizes && key == "container":
		e.Container = value
	case resizes && key == "cpu" && value == "usage":
		e.FollowUsage = true
	case resizes && (key == "cpu" || key == "memory"):
		amount, err := words.ParseQuantity(value)
		if err != nil || amount.Sign() <= 0 {
			return fmt.Errorf("%s is %q; it takes a positive quantity such as 500m or 2Gi", key, value)
		}
		if e.Target == nil {
			e.Target = corev1.ResourceList{}
		}
		e.Target[corev1.ResourceName(key)] = amount
	default:
		return fmt.Errorf("%s takes no %q", e.Action, key)
	}
	return nil
}

// check refuses an event that could never do anything.
func (s *setting) check(e Event) error {
	if e.At >= s.options.Duration {
		return fmt.Errorf("the replay ends at %s", s.options.Duration)
	}
	isNode := slices.ContainsFunc(s.initial.Nodes, func(node *corev1.Node) bool { return node.Name == e.Subject })
	switch {
	case e.Action == FailNode && !isNode && s.groups.Group(e.Subject) == nil:
		return errors.New("the input has no node or node group of that name")
	case e.Action == StockOut && s.groups.Group(e.Subject) == nil:
		return errors.New("the input has no node group of that name")
	case e.Action == FailZone && !slices.Contains(s.zones(), e.Subject):
		return fmt.Errorf("the input's zones are %q", s.zones())
	case e.Action == Recommend:
		_, _, err := s.recommender(e)
		return err
	}
	return nil
}

// playEvents carries out those that are due, and ends the outages that are over.
func (r *run) playEvents() {
	for len(r.played) < len(r.options.Events) && r.options.Events[len(r.played)].At <= r.elapsed {
		e := r.options.Events[len(r.played)]
		r.played = append(r.played, plan.ReplayEvent{At: plan.Duration(e.At), Message: r.playEvent(e)})
	}
	for i, e := range slices.Backward(r.outages) {
		if e.For == 0 || r.elapsed < e.At+e.For {
			continue
		}
		r.outages = slices.Delete(r.outages, i, i+1)
		switch {
		case slices.ContainsFunc(r.outages, func(other Event) bool { return other.Action == e.Action && other.Subject == e.Subject }):
		case e.Action == FailZone:
			r.RestoreZone(e.Subject)
		default:
			r.Group(e.Subject).Stock = world.InStock
		}
		r.Changed()
	}
}

func (r *run) playEvent(e Event) string {
	lasting := "until the end"
	if e.For > 0 {
		lasting = "for " + e.For.String()
	}
	switch e.Action {
	case FailNode:
		node := r.nodeToFail(e.Subject)
		if node == nil {
			return e.Subject + " has no node left to fail"
		}
		r.LoseNode(node)
		return "node " + node.Name + " fails"
	case FailZone:
		r.FailZone(e.Subject)
		r.outages = append(r.outages, e)
		return "zone " + e.Subject + " fails, " + lasting
	case StockOut:
		r.Group(e.Subject).Stock, r.outages = world.RefusesOrders, append(r.outages, e)
		return "node group " + e.Subject + " is out of stock, " + lasting
	default:
		return r.playRecommendation(e)
	}
}

// nodeToFail resolves a node's or a group's name, and is nil if nothing is left of it.
func (r *run) nodeToFail(name string) *corev1.Node {
	busiest, g := r.Node(name), r.Group(name)
	if busiest != nil || g == nil {
		return busiest
	}
	pods := world.PodsByNode(r.Pods)
	for _, m := range g.Machines {
		if m.Registered && !m.Going() && (busiest == nil || pods[m.Name] > pods[busiest.Name]) {
			busiest = r.Node(m.Name)
		}
	}
	return busiest
}

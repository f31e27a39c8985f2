package planner

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// subject is what an explanation is about. A workload's namespace may be empty.
type subject struct{ kind, namespace, name string }

// The kinds of subject that are not one kind of workload.
const (
	subjectPod         = "pod"
	subjectNode        = "node"
	subjectAnyWorkload = "workload"
)

// CheckSubject says whether Explain can read a subject.
func CheckSubject(text string) error {
	_, err := parseSubject(text)
	return err
}

func parseSubject(text string) (subject, error) {
	kind, rest, _ := strings.Cut(text, "/")
	kind = strings.ToLower(kind)
	if long, short := map[string]string{
		"po": subjectPod, "no": subjectNode, "deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "rs": "replicaset",
		"rc": "replicationcontroller", "cj": "cronjob", "ro": "rollout",
	}[kind]; short {
		kind = long
	}
	switch parts := strings.Split(rest, "/"); {
	case kind == subjectNode && rest != "":
		// A planned node is named after its group, whose name may hold a slash.
		return subject{kind: kind, name: rest}, nil
	case kind == "" || slices.Contains(parts, ""):
	case len(parts) == 2:
		return subject{kind, parts[0], parts[1]}, nil
	case len(parts) == 1 && kind != subjectPod:
		return subject{kind: kind, name: rest}, nil
	}
	return subject{}, errors.New("must be pod/NAMESPACE/NAME, node/NAME, or a workload such as deployment/NAMESPACE/NAME")
}

// nodeCalled also takes a node's name without its domain.
func (d *decision) nodeCalled(name string) (string, error) {
	if d.sim.Node(name) != nil {
		return name, nil
	}
	var matches []string
	for _, node := range d.state.Nodes {
		if node.Name == name {
			return name, nil
		} else if strings.HasPrefix(node.Name, name+".") {
			matches = append(matches, node.Name)
		}
	}
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("there is no node %q in the input or the plan", name)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%q may be any of %d nodes, such as %q and %q; give the whole name", name, len(matches), matches[0], matches[1])
}

func (d *decision) workloadCalled(s subject) (*cluster.Workload, error) {
	matches := slices.DeleteFunc(slices.Clone(d.workloads.Workloads()), func(wl *cluster.Workload) bool {
		return wl.Name != s.name || s.namespace != "" && wl.Namespace != s.namespace || s.kind != subjectAnyWorkload && !strings.EqualFold(wl.Kind, s.kind)
	})
	spell := func(wl *cluster.Workload) string { return strings.ToLower(wl.Kind) + "/" + wl.Key() }
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("there is no %s %q in the input; name pod/NAMESPACE/NAME, node/NAME or KIND/NAMESPACE/NAME", s.kind, strings.TrimPrefix(s.namespace+"/"+s.name, "/"))
	case 1:
		return matches[0].Top(), nil
	}
	return nil, fmt.Errorf("%q may be any of %d workloads, such as %q and %q", s.name, len(matches), spell(matches[0]), spell(matches[1]))
}

// explainWorkload counts its pods by their fate, and explains in full the one that fares worst.
func (d *decision) explainWorkload(e *plan.Explanation, s subject) error {
	wl, err := d.workloadCalled(s)
	if err != nil {
		return err
	}
	var moves []plan.Move
	example, onState := "", map[plan.NodeState]int{}
	for _, placed := range d.grown.Placed {
		if placed.Pod.Namespace != wl.Namespace || placed.Pod.Owner != wl.String() {
			continue
		}
		moves = append(moves, plan.Move{Pod: keyOf(placed.Pod.Pod), Node: placed.Slot.Node.Name()})
		if onState[placed.Slot.State]++; example == "" || placed.Slot.State == plan.NodeNew && onState[plan.NodeNew] == 1 {
			example = keyOf(placed.Pod.Pod)
		}
	}
	unplaced := 0
	for _, u := range d.grown.Unplaced {
		if strings.HasPrefix(u.Pod, wl.Namespace+"/") && u.Owner == wl.String() {
			moves = append(moves, plan.Move{Pod: u.Pod})
			if unplaced++; unplaced == 1 {
				example = u.Pod
			}
		}
	}
	if example != "" {
		if err := d.explainPod(e, example); err != nil {
			return err
		}
	}
	slices.SortFunc(moves, func(a, b plan.Move) int { return strings.Compare(a.Pod, b.Pod) })
	e.Moves, e.Answer = moves, d.workloadAnswer(wl, onState, unplaced)
	if example != "" {
		e.Answer += " The checks are those of " + example + "."
	}
	return nil
}

func (d *decision) workloadAnswer(wl *cluster.Workload, onState map[plan.NodeState]int, unplaced int) string {
	bound := 0
	for pod := range wl.AllPods() {
		if pod.Spec.NodeName != "" && cluster.Active(pod) {
			bound++
		}
	}
	answer := fmt.Sprintf("%s (%s) has %s on nodes", wl.Key(), wl.Kind, words.Count(bound, "pod"))
	var fates []string
	add := func(pods int, one, many string) {
		if pods > 0 {
			fates = append(fates, words.Whole(pods)+words.Pick(pods, one, many))
		}
	}
	add(unplaced, " cannot be placed", " cannot be placed")
	add(onState[plan.NodeNew], " goes to a new node", " go to new nodes")
	add(onState[plan.NodeArriving], " goes to a node on its way", " go to nodes on their way")
	add(onState[plan.NodePresent], " fits a present node", " fit present nodes")
	if len(fates) == 0 {
		answer += ", and none that needs room."
	} else {
		answer += ". Of those that need room, " + strings.Join(fates, ", ") + "."
	}
	for _, w := range d.demand.Workloads {
		if w.Namespace == wl.Namespace && w.Kind == wl.Kind && w.Name == wl.Name {
			answer += fmt.Sprintf(" Under %s, nodes are planned for %s: %s.", w.Autoscaler, words.Count(w.PlannedReplicas, "replica"), w.Why)
		}
	}
	return answer
}

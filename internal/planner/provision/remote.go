package provision

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxOptionPods bounds the pods that one option of a Question lists.
const maxOptionPods = 10_000

// Question is a choice that the gRPC expander's server has yet to make. Planning does no I/O, so it
// keeps every option and goes on. The caller may ask the server, and plan again with its answer.
type Question struct {
	// Key names the options' groups. The answer is expected under it in Input.Answers.
	Key     string
	Options []Option
}

// Option is what one group would do for the pods on its own.
type Option struct {
	Group string
	Nodes int
	// Template is a new node of the group.
	Template *corev1.Node
	Pods     []*corev1.Pod
}

// Questions returns those that all requests so far have left open.
func (p *Provisioner) Questions() []Question { return p.questions }

// byServer keeps the candidates that the server has chosen.
func (e *expansion) byServer(candidates []*candidate, first bool) []*candidate {
	// As in Cluster Autoscaler, a chain ends once an earlier expander has left one group.
	if len(candidates) == 1 && !first {
		return candidates
	}
	ids := make([]string, len(candidates))
	for i, c := range candidates {
		ids[i] = c.group.ID
	}
	slices.Sort(ids)
	key := strings.Join(ids, ",")
	chosen, answered := e.Answers[key]
	if answered {
		return slices.DeleteFunc(candidates, func(c *candidate) bool { return !slices.Contains(chosen, c.group.ID) })
	}
	// What follows an open question depends on its answer, and is not worth asking yet.
	if !e.guessing && !slices.ContainsFunc(e.questions, func(q Question) bool { return q.Key == key }) {
		e.questions = append(e.questions, Question{Key: key, Options: e.optionsOf(candidates)})
	}
	e.guessing = true
	return candidates
}

func (e *expansion) optionsOf(candidates []*candidate) []Option {
	options, scratch := make([]Option, len(candidates)), *e
	for i, c := range candidates {
		trial := *c
		if !trial.packed && scratch.work > 0 && !e.outOfTime() {
			scratch.pack(&trial)
		}
		options[i] = Option{Group: c.group.ID, Nodes: int(trial.outcome.nodes), Template: c.group.Templates[0].Node, Pods: e.podsFor(c)}
	}
	return options
}

func (e *expansion) podsFor(c *candidate) (pods []*corev1.Pod) {
	listed := map[*Batch]int{}
	for i, packed := range e.rest.Items {
		if !c.takes[i] || packed.ID == 0 {
			continue
		}
		for _, part := range e.model.items[packed.ID-1].parts() {
			left := part.batch.Pods[part.batch.Placed+listed[part.batch]:]
			for _, pod := range left[:min(len(left), packed.Count*part.each, maxOptionPods-len(pods))] {
				pods = append(pods, pod.Pod)
				listed[part.batch]++
			}
		}
	}
	return pods
}

// decline notes that the server wants none of the groups that are left.
func (e *expansion) decline() {
	if e.declined == nil {
		e.declined = map[*Group]bool{}
	}
	for _, c := range e.candidates {
		e.declined[c.group] = true
	}
}

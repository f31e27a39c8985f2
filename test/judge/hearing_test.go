package judge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
)

// hearing is one scenario on the control plane.
type hearing struct {
	*harness.Cluster
	scenario
	t        *testing.T
	extender *extender
}

func openHearing(t *testing.T, c *harness.Cluster, e *extender, s scenario) *hearing {
	h := &hearing{Cluster: c.In(t), scenario: s, t: t, extender: e}
	h.Clear()
	h.awaitScheduler()
	h.Create(s.objects...)
	h.boot(s.nodes)
	h.Eventually("the bound pods run", func() error { return harness.Equal(h.CountPods("", harness.Ready), len(h.Pods(""))) })
	return h
}

func (h *hearing) boot(nodes map[string]*declared.NodeGroup) {
	var boots errgroup.Group
	for name, group := range nodes {
		boots.Go(func() error { return h.Kubelet.Boot(h.t.Context(), name, "judge://"+name, *group.Spec.Template) })
	}
	harness.Must(h.t, boots.Wait())
	h.awaitScheduler()
}

// plan lays the pending pods over the live cluster, so the scheduler has not seen them yet.
func (h *hearing) plan() *plan.Plan {
	var input strings.Builder
	encoder := json.NewEncoder(&input)
	for _, group := range h.groups {
		harness.Must(h.t, encoder.Encode(group))
	}
	for _, pod := range h.pending {
		pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		harness.Must(h.t, encoder.Encode(pod))
	}
	output := h.Tandem(harness.Launch{}, "plan", "--live", "-o", "json", "-f", harness.WriteFile(h.t, "input.json", input.String()))
	var p plan.Plan
	harness.Must(h.t, json.Unmarshal([]byte(output), &p))
	return &p
}

// objections returns what the scheduler disputes. Pods that need not wait are
// placed first, as they would be in life. Then all the new nodes arrive at once.
func (h *hearing) objections(p *plan.Plan) []string {
	steps := slices.SortedFunc(slices.Values(p.Placements), func(a, b plan.Placement) int { return cmp.Compare(a.Step, b.Step) })
	firstToWait := slices.IndexFunc(append(steps, plan.Placement{Waits: true}), func(step plan.Placement) bool { return step.Waits })
	if objection := h.confirmPlacements(steps[:firstToWait]); objection != "" {
		return []string{objection}
	}
	added := map[string]*declared.NodeGroup{}
	for _, node := range p.Nodes {
		if node.State == plan.NodeNew {
			added[node.Name] = h.groups[slices.IndexFunc(h.groups, func(g *declared.NodeGroup) bool { return g.Name == node.NodeGroup })]
		}
	}
	h.boot(added)
	if objection := h.confirmPlacements(steps[firstToWait:]); objection != "" {
		return []string{objection}
	}
	return h.confirmUnplaced(p.Unplaced)
}

// confirmPlacements stops at the first objection, since later steps build on each one.
func (h *hearing) confirmPlacements(placements []plan.Placement) string {
	for _, placed := range placements {
		if v := h.ask(h.pod(placed.Pod), placed.Node); !slices.Contains(v.feasible, placed.Node) {
			return fmt.Sprintf("step %d: %s does not fit %s. It fits %v; %s", placed.Step, placed.Pod, placed.Node, v.feasible, v.refusal)
		}
	}
	h.Eventually("the placed pods are bound", func() error { return harness.Equal(h.CountPods("", harness.Bound), len(h.Pods(""))) })
	return ""
}

// confirmUnplaced offers the pods the cluster as planned, and then one more node of each group that has room.
func (h *hearing) confirmUnplaced(unplaced []plan.Unplaced) (objections []string) {
	offer := func(spareOf string) {
		for _, u := range unplaced {
			if declined(u, spareOf) {
				continue
			}
			if v := h.ask(h.pod(u.Pod), ""); len(v.feasible) > 0 {
				objections = append(objections, fmt.Sprintf("%s is called unplaced, but fits %v. The plan says %+v", u.Pod, v.feasible, u.Reasons))
			}
		}
	}
	offer("")
	for _, group := range h.groups {
		if len(unplaced) == 0 || len(objections) > 0 || h.size(group) >= group.Spec.MaxSize {
			continue
		}
		spare := group.Name + "-spare"
		h.boot(map[string]*declared.NodeGroup{spare: group})
		offer(group.Name)
		harness.Must(h.t, h.Kubelet.Remove(h.t.Context(), spare))
		h.awaitScheduler()
	}
	return objections
}

// declined reports whether the plan itself says that the pod fits a new node of
// the group, and that other pods would lose their places by it.
func declined(u plan.Unplaced, group string) bool {
	return slices.ContainsFunc(u.Reasons, func(r plan.Reason) bool { return r.Check == plan.CheckNoGain && r.NodeGroup == group })
}

func (h *hearing) size(group *declared.NodeGroup) int {
	return len(slices.DeleteFunc(h.Nodes(), func(node corev1.Node) bool { return !group.Selects(&node) }))
}

func (h *hearing) pod(key string) *corev1.Pod {
	i := slices.IndexFunc(h.pending, func(pod *corev1.Pod) bool { return pod.Namespace+"/"+pod.Name == key })
	if i < 0 {
		h.t.Fatalf("the plan names %s, which is not pending", key)
	}
	return h.pending[i]
}

package replay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/nodegroups"
)

// cloud keeps each group at its target size, as an Auto Scaling group does.
type cloud struct {
	launches []launch
	launched int
	// outOfStock and zoneDown say until when, by group and by zone.
	outOfStock, zoneDown map[string]time.Time
}

// launch is a machine that is booting.
type launch struct {
	group    string
	template *nodegroups.Template
	ready    time.Time
}

// openCloud takes over the groups. A node that is still arriving boots anew.
func (w *world) openCloud() {
	w.outOfStock, w.zoneDown = map[string]time.Time{}, map[string]time.Time{}
	for i := range w.state.NodeGroups {
		group := &w.state.NodeGroups[i]
		group.Members, group.Instances, group.InstancesListed = slices.Clone(group.Members), nil, false
	}
	for _, group := range w.groups.Groups {
		for _, arrival := range group.Arriving {
			w.removeNode(arrival.Node.Name)
		}
	}
}

func (w *world) observation(id string) *nodegroups.Observation {
	return &w.state.NodeGroups[slices.IndexFunc(w.state.NodeGroups, func(o nodegroups.Observation) bool { return o.ID == id })]
}

func (w *world) booting(group string) int {
	count := 0
	for _, l := range w.launches {
		if l.group == group {
			count++
		}
	}
	return count
}

func (w *world) order(up plan.ScaleUp) {
	if w.nextTemplate(up.NodeGroup) == nil {
		w.refuse(up.NodeGroup)
		return
	}
	w.observation(up.NodeGroup).TargetSize += up.Add
	w.remember(planner.Ordered{Group: up.NodeGroup, Add: up.Add, From: up.From, At: w.state.Now})
	w.launchMachines()
}

func (w *world) refuse(group string) {
	refusal := &cloudprovider.LaunchError{Code: "OutOfStock", Message: "scripted in the replay", OutOfResources: true}
	w.remember(planner.OrderFailed{Group: group, Err: refusal, At: w.state.Now})
	w.wake()
}

// launchMachines fills each group to its target. A machine that cannot be had
// fails at once, and its request is withdrawn as the controller would.
func (w *world) launchMachines() {
	for i := range w.state.NodeGroups {
		group := &w.state.NodeGroups[i]
		for unmet := group.TargetSize - len(group.Members) - w.booting(group.ID); unmet > 0; unmet-- {
			template := w.nextTemplate(group.ID)
			if template == nil {
				group.TargetSize -= unmet
				w.remember(planner.Repaired{Repair: plan.Repair{NodeGroup: group.ID, Action: plan.RepairDecreaseTarget, Count: unmet}, At: w.state.Now})
				w.refuse(group.ID)
				break
			}
			w.launches = append(w.launches, launch{group.ID, template, w.state.Now.Add(w.groups.Group(group.ID).BootTime)})
		}
	}
}

// nextTemplate picks the group's emptiest working zone, and is nil if it can launch nowhere.
func (w *world) nextTemplate(id string) *nodegroups.Template {
	if w.state.Now.Before(w.outOfStock[id]) {
		return nil
	}
	templates, machines := w.groups.Group(id).Templates, map[string]int{}
	if len(templates) > 1 {
		for _, name := range w.observation(id).Members {
			if node := find(w.state.Nodes, "", name); node != nil {
				machines[node.Labels[corev1.LabelTopologyZone]]++
			}
		}
		for _, l := range w.launches {
			if l.group == id {
				machines[l.template.Zone]++
			}
		}
	}
	var best *nodegroups.Template
	for i := range templates {
		if zone := templates[i].Zone; !w.state.Now.Before(w.zoneDown[zone]) && (best == nil || machines[zone] < machines[best.Zone]) {
			best = &templates[i]
		}
	}
	return best
}

func (w *world) bootMachines() {
	w.launches = slices.DeleteFunc(w.launches, func(l launch) bool {
		if w.state.Now.Before(l.ready) {
			return false
		}
		w.register(l)
		return true
	})
}

func (w *world) register(l launch) {
	w.launched++
	name, now := fmt.Sprintf("%s-%s-%d", l.group, revision, w.launched), metav1.NewTime(w.state.Now)
	machine := l.template.Stamp(name)
	node := machine.Node
	node.CreationTimestamp, node.Spec.ProviderID = now, revision+"://"+name
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: now}}
	put(&w.state.Nodes, node)
	if machine.CSINode != nil {
		put(&w.state.CSINodes, machine.CSINode)
	}
	for _, pod := range machine.Pods {
		pod.CreationTimestamp, pod.Status = now, running(pod.Status, now, true)
		put(&w.state.Pods, pod)
	}
	for _, slice := range machine.ResourceSlices {
		put(&w.state.ResourceSlices, slice)
	}
	for _, claim := range machine.ResourceClaims {
		put(&w.state.ResourceClaims, claim)
	}
	group := w.observation(l.group)
	group.Members = append(group.Members, name)
	slices.Sort(group.Members)
	w.unsettled = true
}

// removeNode takes a node's pods with it, and leaves its group's target as it is.
func (w *world) removeNode(name string) {
	for _, pod := range slices.Clone(w.state.Pods) {
		if pod.Spec.NodeName == name {
			w.evict(pod)
		}
	}
	drop(&w.state.Nodes, "", name)
	drop(&w.state.CSINodes, "", name)
	w.state.ResourceSlices = slices.DeleteFunc(w.state.ResourceSlices, func(s *resourcev1.ResourceSlice) bool {
		return s.Spec.NodeName != nil && *s.Spec.NodeName == name
	})
	for i := range w.state.NodeGroups {
		group := &w.state.NodeGroups[i]
		group.Members = slices.DeleteFunc(group.Members, func(member string) bool { return member == name })
	}
	w.unsettled = true
}

// nodeToFail resolves a node's or a group's name, and is empty if nothing is left of it.
func (w *world) nodeToFail(name string) string {
	if find(w.state.Nodes, "", name) != nil {
		return name
	}
	if w.groups.Group(name) == nil || len(w.observation(name).Members) == 0 {
		return ""
	}
	pods := podsByNode(w.state.Pods)
	return slices.MaxFunc(w.observation(name).Members, func(a, b string) int { return cmp.Compare(pods[a], pods[b]) })
}

func podsByNode(pods []*corev1.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

func (w *world) failZone(zone string, until time.Time) {
	w.zoneDown[zone] = until
	w.launches = slices.DeleteFunc(w.launches, func(l launch) bool { return l.template.Zone == zone })
	for _, node := range slices.Clone(w.state.Nodes) {
		if node.Labels[corev1.LabelTopologyZone] == zone {
			w.removeNode(node.Name)
		}
	}
}

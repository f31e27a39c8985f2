package nodegroups

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	resourcehelpers "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/nodegroups/internal/learn"
)

const (
	// generationLabel names the version of its DaemonSet's template that a pod was made from.
	generationLabel = "pod-template-generation"
	// vpaAnnotation marks a pod that the VPA sized. The next gets the recommendation of its own day.
	vpaAnnotation = "vpaObservedContainers"
)

// daemon is a DaemonSet's next pod.
type daemon struct {
	pod      *corev1.Pod
	affinity nodeaffinity.RequiredNodeAffinity
	origin   string
}

// runsOn applies the DaemonSet controller's rule to a new node. It takes no account of room.
func (d daemon) runsOn(node *corev1.Node) bool {
	if matches, err := d.affinity.Match(node); err != nil || !matches || d.pod.Spec.NodeName != "" {
		return false
	}
	repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(klog.Logger{}, node.Spec.Taints, d.pod.Spec.Tolerations, repels, true)
	return !repelled
}

// isOutdated reports whether a pod is known to come from another version of the template.
func isOutdated(seen, next *corev1.Pod) bool {
	a, b := seen.Labels[generationLabel], next.Labels[generationLabel]
	return a != "" && b != "" && a != b
}

// newestPods holds the latest pod of each DaemonSet, or up to three that were made together.
type newestPods map[types.NamespacedName][]*corev1.Pod

func (c *cluster) addNewest(newest newestPods, pods []*corev1.Pod) {
	for _, pod := range pods {
		role := roleOf(pod)
		if next := c.nextPods[role]; next == nil || isOutdated(pod, next) {
			continue
		}
		switch known := newest[role]; {
		case len(known) == 0 || pod.CreationTimestamp.After(known[0].CreationTimestamp.Time):
			newest[role] = append(known[:0], pod)
		case len(known) < 3 && pod.CreationTimestamp.Equal(&known[0].CreationTimestamp):
			newest[role] = append(known, pod)
		}
	}
}

// typical returns the middle one by size, or nil.
func (n newestPods) typical(role types.NamespacedName) *corev1.Pod {
	pods := n[role]
	if len(pods) == 0 {
		return nil
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int {
		x, y := resourcehelpers.PodRequests(a, resourcehelpers.PodResourcesOptions{}), resourcehelpers.PodRequests(b, resourcehelpers.PodResourcesOptions{})
		return cmp.Or(x.Cpu().Cmp(*y.Cpu()), x.Memory().Cmp(*y.Memory()))
	})
	return pods[len(pods)/2]
}

// learnDaemons sizes each DaemonSet's next pod as admission has sized its newest on this
// group's nodes, which only real pods can show.
func (g *groupRun) learnDaemons() {
	own, settled := newestPods{}, false
	for _, m := range g.members {
		g.addNewest(own, g.ownPods[m.node.Name])
		settled = settled || !m.young && !m.gone && m.Ready()
	}
	// Without an end, a webhook that is gone would keep an empty group shut for good.
	remembered := g.memory.Daemons
	if empty := g.memory.EmptySince; settled || !empty.IsZero() && g.now.Sub(empty) >= g.config.BackoffReset {
		remembered = nil
	}
	g.memory.Daemons, g.daemons = nil, slices.Clone(g.cluster.daemons)
	for i := range g.daemons {
		d := &g.daemons[i]
		role := roleOf(d.pod)
		at := slices.IndexFunc(remembered, func(p *corev1.Pod) bool { return p != nil && roleOf(p) == role && !isOutdated(p, d.pod) })
		if pod := own.typical(role); pod != nil {
			_, sizedByVPA := pod.Annotations[vpaAnnotation]
			if seen := footprintBeyond(pod, d.pod, sizedByVPA); d.resize(seen, "DaemonSet, as admitted on the group's nodes") {
				g.memory.Daemons = append(g.memory.Daemons, seen)
			}
		} else if at >= 0 {
			d.resize(remembered[at], "DaemonSet, as admitted on the group's last node")
			g.memory.Daemons = append(g.memory.Daemons, remembered[at])
		} else {
			*d = g.daemonsElsewhere()[i]
		}
	}
}

// daemonsElsewhere has the DaemonSets' pods with what was injected into them on any node.
// Changed amounts do not carry over, since they may go by the size of the node.
func (c *cluster) daemonsElsewhere() []daemon {
	if c.elsewhere != nil {
		return c.elsewhere
	}
	all := newestPods{}
	for _, node := range slices.Sorted(maps.Keys(c.ownPods)) {
		c.addNewest(all, c.ownPods[node])
	}
	c.elsewhere = slices.Clone(c.daemons)
	for i := range c.elsewhere {
		d := &c.elsewhere[i]
		if pod := all.typical(roleOf(d.pod)); pod != nil {
			d.resize(footprintBeyond(pod, d.pod, true), "DaemonSet, as admitted on other nodes")
		}
	}
	return c.elsewhere
}

// footprintBeyond is a pod's footprint, if need be without the requests that the next pod has of its own.
func footprintBeyond(pod, next *corev1.Pod, onlyAdditions bool) *corev1.Pod {
	seen := learn.Footprint(pod)
	if !onlyAdditions {
		return seen
	}
	own := slices.Concat(next.Spec.InitContainers, next.Spec.Containers)
	for _, containers := range [][]corev1.Container{seen.Spec.InitContainers, seen.Spec.Containers} {
		for i := range containers {
			if at := indexOfContainer(own, containers[i].Name); at >= 0 {
				requests := maps.Clone(containers[i].Resources.Requests)
				for name := range own[at].Resources.Requests {
					delete(requests, name)
				}
				containers[i].Resources.Requests = requests
			}
		}
	}
	return seen
}

func indexOfContainer(containers []corev1.Container, name string) int {
	return slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
}

// resize gives the next pod the containers and requests of one that was seen, and reports
// whether that changed it. Only a pod known to be of the same template may lower a request.
func (d *daemon) resize(seen *corev1.Pod, origin string) (changed bool) {
	mayLower := seen.Labels[generationLabel] != "" && d.pod.Labels[generationLabel] != ""
	amounts := func(own, seen corev1.ResourceList) corev1.ResourceList {
		for name, amount := range seen {
			if order := amount.Cmp(own[name]); order > 0 || order < 0 && mayLower {
				own, changed = withEntry(own, name, amount), true
			}
		}
		return own
	}
	containers := func(own, seen []corev1.Container) []corev1.Container {
		own = slices.Clone(own)
		for _, c := range seen {
			if at := indexOfContainer(own, c.Name); at >= 0 {
				own[at].Resources.Requests = amounts(own[at].Resources.Requests, c.Resources.Requests)
			} else {
				own, changed = append(own, c), true
			}
		}
		return own
	}
	pod := *d.pod
	pod.Spec.InitContainers = containers(pod.Spec.InitContainers, seen.Spec.InitContainers)
	pod.Spec.Containers = containers(pod.Spec.Containers, seen.Spec.Containers)
	pod.Spec.Overhead = amounts(pod.Spec.Overhead, seen.Spec.Overhead)
	if whole := seen.Spec.Resources; whole != nil && !equality.Semantic.DeepEqual(whole, pod.Spec.Resources) {
		pod.Spec.Resources = cmp.Or(pod.Spec.Resources.DeepCopy(), &corev1.ResourceRequirements{})
		pod.Spec.Resources.Requests = amounts(pod.Spec.Resources.Requests, whole.Requests)
	}
	if changed {
		d.pod, d.origin = &pod, origin
	}
	return changed
}

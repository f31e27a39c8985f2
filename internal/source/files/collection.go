package files

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/kinds"
)

// collection gathers the items of all files.
type collection struct {
	// objects are by kind, in the order of the files until they are settled.
	objects map[string][]*item
	groups  map[string]Group
	// copies counts objects that have the same generated name.
	copies   map[key]int
	rest     Content
	skipped  []plan.SkippedKind
	findings []plan.Finding
}

func newCollection() *collection {
	return &collection{objects: map[string][]*item{}, groups: map[string]Group{}, copies: map[key]int{}}
}

// key is what makes an object the same as another.
type key struct{ kind, namespace, name string }

func (it *item) key() key { return key{it.kind.Name, it.object.GetNamespace(), it.object.GetName()} }

func (c *collection) add(items []item, header *Header) {
	if header != nil {
		c.rest.Snapshot, c.rest.Newest = header, later(c.rest.Newest, metav1.NewTime(header.Time))
		c.rest.SnapshotAutoscalers, c.skipped = nil, countSkipped(c.skipped, header.Skipped...)
	}
	for i := range items {
		it := &items[i]
		switch {
		case it.object != nil:
			c.addObject(it)
			if a, ok := it.object.(*hpa.Autoscaler); ok && header != nil {
				c.rest.SnapshotAutoscalers = append(c.rest.SnapshotAutoscalers, a)
			}
		case it.skipped != nil:
			c.skipped = countSkipped(c.skipped, *it.skipped)
			if it.unknown != nil {
				c.findings = append(c.findings, *it.unknown)
			}
		case it.group != nil:
			c.groups[it.group.Name] = *it.group
		case it.metrics != nil:
			all := &c.rest.Metrics
			all.Pods = append(all.Pods, it.metrics.Pods...)
			all.Custom = append(all.Custom, it.metrics.Custom...)
			all.External = append(all.External, it.metrics.External...)
			c.rest.Newest = later(c.rest.Newest, metav1.NewTime(it.observed))
		}
	}
}

func (c *collection) addObject(it *item) {
	// Creating the same nameless object twice makes two.
	if it.nameless {
		first := it.key()
		if c.copies[first]++; c.copies[first] > 1 {
			it.object.SetName(first.name + "-" + strconv.Itoa(c.copies[first]))
		}
	}
	c.objects[it.kind.Name] = append(c.objects[it.kind.Name], it)
}

func (c *collection) content(live *cluster.State) *Content {
	content, all := c.rest, kinds.All()
	content.State = &cluster.State{}
	if live != nil {
		// The lists of objects are all bound anew.
		*content.State = *live
		content.State.Autoscalers, content.State.Unapplied = nil, nil
		c.underlay(all, live)
	}
	content.State.Skipped, content.State.Findings = c.skipped, slices.Concat(content.State.Findings, c.findings)
	c.underlayNamespaces(all)
	var settled []*item
	for _, kind := range all {
		c.objects[kind.Name] = keepLast(c.objects[kind.Name])
		settled = append(settled, c.objects[kind.Name]...)
	}
	mendIdentities(settled)
	for _, kind := range all {
		kind.Bind(objectsOf(c.objects[kind.Name]))(content.State)
	}
	for _, it := range settled {
		content.note(it)
	}
	if live == nil && content.Snapshot == nil {
		warnOfAbsentNodes(content.State)
	}
	for _, name := range slices.Sorted(maps.Keys(c.groups)) {
		content.Groups = append(content.Groups, c.groups[name])
	}
	return &content
}

func (c *Content) note(it *item) {
	c.Newest = later(c.Newest, metav1.NewTime(it.observed))
	if it.warning != "" {
		c.State.Findings = append(c.State.Findings, plan.Malformed(it.kind.Describe(it.object), it.warning))
	}
	// With no time of creation, an object is not from a cluster, nor laid over one that is.
	if created := it.object.GetCreationTimestamp(); created.IsZero() {
		c.State.MarkUnapplied(it.object)
	}
}

// warnOfAbsentNodes catches a dump that leaves out the Nodes.
func warnOfAbsentNodes(state *cluster.State) {
	present := make(map[string]bool, len(state.Nodes))
	for _, node := range state.Nodes {
		present[node.Name] = true
	}
	var astray []*corev1.Pod
	for _, pod := range state.Pods {
		if pod.Spec.NodeName != "" && !present[pod.Spec.NodeName] && pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod) {
			astray = append(astray, pod)
		}
	}
	if len(astray) > 0 {
		state.Findings = append(state.Findings, plan.Malformed("Pod "+astray[0].Namespace+"/"+astray[0].Name,
			fmt.Sprintf("is on the node %s, which the input lacks, so it takes no room (pods like it: %d)", astray[0].Spec.NodeName, len(astray))))
	}
}

// underlay puts the live objects first, so that the files' replace them.
func (c *collection) underlay(all []*kinds.Kind, live *cluster.State) {
	for _, kind := range all {
		var items []*item
		for _, object := range kind.Of(live) {
			items = append(items, &item{kind: kind, object: object})
		}
		c.objects[kind.Name] = append(items, c.objects[kind.Name]...)
	}
}

// underlayNamespaces makes the namespaces that objects are in, for affinity
// terms that select namespaces. Those that the files give replace them.
func (c *collection) underlayNamespaces(all []*kinds.Kind) {
	kind := all[slices.IndexFunc(all, func(k *kinds.Kind) bool { return k.Name == "Namespace" })]
	used := map[string]bool{}
	for _, items := range c.objects {
		for _, it := range items {
			used[it.object.GetNamespace()] = true
		}
	}
	delete(used, "")
	var made []*item
	for name := range used {
		made = append(made, &item{kind: kind, object: &corev1.Namespace{
			TypeMeta:   metav1.TypeMeta{APIVersion: kind.Versions[0], Kind: kind.Name},
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}},
			Status:     corev1.NamespaceStatus{Phase: corev1.NamespaceActive},
		}})
	}
	c.objects[kind.Name] = append(made, c.objects[kind.Name]...)
}

// keepLast sorts the items, and of those with one name keeps the last.
func keepLast(items []*item) []*item {
	for i, it := range items {
		it.order = i
	}
	slices.SortFunc(items, func(a, b *item) int {
		if order := kinds.Compare(a.object, b.object); order != 0 {
			return order
		}
		return b.order - a.order
	})
	return slices.CompactFunc(items, func(a, b *item) bool { return kinds.Compare(a.object, b.object) == 0 })
}

func objectsOf(items []*item) []metav1.Object {
	objects := make([]metav1.Object, len(items))
	for i, it := range items {
		objects[i] = it.object
	}
	return objects
}

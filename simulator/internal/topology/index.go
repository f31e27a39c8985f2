// Package topology keeps running counts of which pods are in which topology
// domain. The spread and affinity plugins scan the whole cluster for each pod;
// these counts say which few pods and nodes they need to be shown, and which
// nodes are not worth asking about.
package topology

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	fwk "k8s.io/kube-scheduler/framework"
)

// Node is a node that the index has seen. IDs are dense and never reused.
type Node struct {
	ID     int
	Object *corev1.Node
	Live   bool
}

// Resident is a pod on a node.
type Resident struct {
	Pod  *corev1.Pod
	Node *Node
	Live bool
	// avoids is set if the pod has required anti-affinity.
	avoids bool
	// broad are the pod's own broad anti-affinity terms.
	broad []*podSelector
}

// Namespaces is what the index asks about namespaces.
type Namespaces interface {
	Labels(namespace string) labels.Set
	// With returns the namespaces that have a label, or could have it when they are first seen.
	With(key, value string) []string
}

// Index builds each count when it is first asked for and keeps it current from
// then on, so a cluster whose pods have no such rules pays almost nothing.
type Index struct {
	namespaces Namespaces

	nodes     []*Node
	residents []*Resident

	domains  map[string]*domains
	postings map[postingKey]*postings
	scopes   []*scope
	scopeFor map[string]*scope
	tallyFor map[string]*tally
	// watchers finds the tallies that count a pod.
	watchers registry

	guards *guards
	// hosts is nil until there is a broad term.
	hosts *hosts
	// selectorKeys are the label keys that some rule reads.
	selectorKeys map[string]struct{}
}

// NewIndex returns an empty index.
func NewIndex(namespaces Namespaces) *Index {
	return &Index{
		namespaces:   namespaces,
		domains:      map[string]*domains{},
		postings:     map[postingKey]*postings{},
		scopeFor:     map[string]*scope{},
		tallyFor:     map[string]*tally{},
		selectorKeys: map[string]struct{}{},
	}
}

// NewNode registers a node that is not live yet.
func (x *Index) NewNode(object *corev1.Node) *Node {
	node := &Node{ID: len(x.nodes), Object: object}
	x.nodes = append(x.nodes, node)
	return node
}

// SetNodeLive adds a node to the cluster or takes it out. It must hold no live pods.
func (x *Index) SetNodeLive(node *Node, live bool) {
	node.Live = live
	for _, s := range x.scopes {
		s.update(node)
	}
}

// Grow makes room for so many more residents.
func (x *Index) Grow(residents int) { x.residents = slices.Grow(x.residents, residents) }

// Register makes the index aware of a resident that is not live yet.
func (x *Index) Register(resident *Resident) {
	resident.avoids = len(fwk.GetPodAntiAffinityTerms(resident.Pod.Spec.Affinity)) > 0
	x.residents = append(x.residents, resident)
}

// SetLive puts a registered resident on its node or takes it off.
func (x *Index) SetLive(resident *Resident, live bool) {
	resident.Live = live
	for t := range x.watchers.matching(resident.Pod) {
		t.update(resident)
	}
	if x.hosts != nil {
		x.hosts.update(resident)
	}
	if x.guards != nil {
		x.updateGuards(resident)
	}
}

// domains numbers the values of one topology key.
type domains struct {
	key    string
	ids    map[string]domainID
	values []string
	ofNode []domainID
}

type domainID int32

// noDomain is the domain of a node that lacks the key.
const noDomain domainID = -1

func (x *Index) domainsOf(key string) *domains {
	d := x.domains[key]
	if d == nil {
		d = &domains{key: key, ids: map[string]domainID{}}
		x.domains[key] = d
	}
	return d
}

func (d *domains) of(node *Node) domainID {
	const unseen = noDomain - 1
	for len(d.ofNode) <= node.ID {
		d.ofNode = append(d.ofNode, unseen)
	}
	if d.ofNode[node.ID] == unseen {
		d.ofNode[node.ID] = d.intern(node.Object)
	}
	return d.ofNode[node.ID]
}

func (d *domains) intern(node *corev1.Node) domainID {
	value, ok := node.Labels[d.key]
	if !ok {
		return noDomain
	}
	id, ok := d.ids[value]
	if !ok {
		id = domainID(len(d.values))
		d.ids[value] = id
		d.values = append(d.values, value)
	}
	return id
}

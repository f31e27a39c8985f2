package simulator

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/simulator/internal/topology"
)

// Class is a set of pods that the plugins cannot tell apart. Pods that differ
// only in their names, their claims' names, or labels that no rule reads are one class.
type Class struct {
	key string
	// sample is the first pod seen.
	sample *corev1.Pod
	traits podTraits
	// need is the part of the requests that NodeResourcesFit certainly enforces.
	need Resources

	plugins    *pluginSet
	nodeFilter *nodeFilter
	shared     *preFiltered
	rules      *topology.Rules
	spread     *spreadSession
	affinity   affinitySession
}

// classTable finds each pod's class.
type classTable struct {
	byKey       map[string]*Class
	byPod       map[*corev1.Pod]*Class
	nodeFilters map[string]*nodeFilter
	// labelKeys are the labels that class keys include, sorted.
	labelKeys []string
	// wanted counts, for the pods being classified together, how many name each claim.
	wanted map[claimRef]int
	buffer []byte
}

type claimRef struct {
	types.NamespacedName
	device bool
}

// Classify returns each pod's class. Classifying pods together finds the claims
// that they share and the labels that their rules read.
func (s *Simulator) Classify(pods []*corev1.Pod) []*Class {
	if s.classes.wanted == nil || len(s.classes.wanted) > 0 {
		s.classes.wanted = map[claimRef]int{}
	}
	for _, pod := range pods {
		s.index.NoteRules(pod, s.hardSpread(pod))
		for key := range s.volumes.claimsOf(pod) {
			s.classes.wanted[claimRef{key, false}]++
		}
		for key := range deviceClaimsOf(pod) {
			s.classes.wanted[claimRef{key, true}]++
		}
	}
	s.classes.followSelectorKeys(s.index.SelectorKeys())
	if len(s.classes.byPod) == 0 && len(pods) > 1 {
		s.classes.byPod = make(map[*corev1.Pod]*Class, len(pods))
	}
	classes := make([]*Class, len(pods))
	for i, pod := range pods {
		classes[i] = s.classOf(pod)
	}
	return classes
}

func (s *Simulator) classOf(pod *corev1.Pod) *Class {
	t := &s.classes
	t.followSelectorKeys(s.index.SelectorKeys())
	if class := t.byPod[pod]; class != nil {
		return class
	}
	spread := s.hardSpread(pod)
	s.index.NoteRules(pod, spread)
	t.followSelectorKeys(s.index.SelectorKeys())

	key, nodeKeyLength, traits := s.classKey(t.buffer[:0], pod, spread)
	t.buffer = key
	class := t.byKey[string(key)]
	if class == nil {
		class = s.newClass(pod, string(key), nodeKeyLength, traits, spread)
		t.byKey[class.key] = class
	}
	t.byPod[pod] = class
	return class
}

// followSelectorKeys forgets which pod is in which class when a rule starts to
// read another label, since that label may split a class.
func (t *classTable) followSelectorKeys(keys map[string]struct{}) {
	if t.byKey == nil {
		t.byKey, t.nodeFilters = map[string]*Class{}, map[string]*nodeFilter{}
	} else if len(keys) == len(t.labelKeys) {
		return
	}
	t.labelKeys = slices.Sorted(maps.Keys(keys))
	t.byPod = map[*corev1.Pod]*Class{}
}

func (s *Simulator) newClass(pod *corev1.Pod, key string, nodeKeyLength int, traits podTraits, spread []corev1.TopologySpreadConstraint) *Class {
	s.namespaces.ensure(pod.Namespace)
	nodeKey, plugins := key[:nodeKeyLength], s.pluginsOf(pod)
	class := &Class{key: key, sample: pod, traits: traits, plugins: plugins, nodeFilter: s.classes.nodeFilters[nodeKey]}
	if class.nodeFilter == nil {
		class.nodeFilter = &nodeFilter{preFiltered: s.preFilter(plugins.node, pod)}
		s.classes.nodeFilters[nodeKey] = class.nodeFilter
	}
	class.shared = s.preFilter(plugins.shared, pod)
	class.rules = s.index.RulesOf(pod, nodeKey, spread, plugins.affinity != nil)
	if len(spread) > 0 {
		class.spread = newSpreadSession(plugins.spread, pod, spread, class.rules.Spreads)
	}
	if plugins.fitsResources {
		class.need = traits.requests
		class.need.extended = maps.Clone(class.need.extended)
		maps.DeleteFunc(class.need.extended, func(name corev1.ResourceName, _ int64) bool {
			return plugins.ignores(name) || s.devices.backs(name)
		})
	}
	return class
}

// Fingerprint is a short name for the class that is the same in every simulation.
// It changes when any rule starts to read one of the pods' labels, so within one simulation compare the *Class.
func (c *Class) Fingerprint() string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(c.key)) // hashes do not fail
	return fmt.Sprintf("%016x", hash.Sum64())
}

// Needs returns what each pod takes from a node's allocatable resources.
func (c *Class) Needs() Resources { return c.need }

// SharesClaims says whether the class's claims are also used by other pods.
func (c *Class) SharesClaims() bool { return c.traits.sharesClaims }

// UsesDevices says whether the pods get devices through DRA.
func (c *Class) UsesDevices() bool { return c.traits.usesDevices }

// Devices returns the least number of devices that each pod's own claims take.
func (c *Class) Devices() int64 { return c.traits.devices }

// DependsOnPods says whether placing other pods can make room for this class,
// as it can under spread constraints and pod affinity.
func (c *Class) DependsOnPods() bool { return len(c.rules.Spreads) > 0 || c.rules.HasAffinity() }

// Avoids returns the topology keys within which this class's anti-affinity rejects the other's pods.
func (c *Class) Avoids(other *Class) []string { return c.rules.Avoids(other.sample) }

// Follows returns the topology keys within which the other's pods satisfy this class's affinity.
func (c *Class) Follows(other *Class) []string { return c.rules.Follows(other.sample) }

// Spread is a hard topology spread constraint.
type Spread struct {
	// ID is equal for constraints that count the same pods on the same nodes.
	ID         int
	Key        string
	MaxSkew    int
	MinDomains int
	// CountsSelf is set if the class's pods match the constraint's selector.
	CountsSelf bool
	// Counts returns the matching pods in each domain that has a node now.
	Counts func() map[string]int
}

// Spreads returns the class's hard spread constraints, the profile's defaults included.
func (c *Class) Spreads() []Spread {
	var spreads []Spread
	for _, s := range c.rules.Spreads {
		spreads = append(spreads, Spread{ID: s.ID(), Key: s.Key, MaxSkew: s.MaxSkew, MinDomains: s.MinDomains, CountsSelf: s.CountsSelf, Counts: s.Counts})
	}
	return spreads
}

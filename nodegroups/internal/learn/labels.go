package learn

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Labels are a group's node labels, by what their values depend on.
type Labels struct {
	Common map[string]string `json:"common,omitempty"`
	// PerNode and PerZone are keys whose value is the name of the node, or of its zone.
	PerNode []string `json:"perNode,omitempty"`
	PerZone []string `json:"perZone,omitempty"`
	// Zones has every zone seen, with the other labels that go with it, such as a zone ID.
	Zones map[string]map[string]string `json:"zones,omitempty"`
}

// ZoneOf returns the zone that a node's labels name, or "".
func ZoneOf(labels map[string]string) string {
	return cmp.Or(labels[corev1.LabelTopologyZone], labels[corev1.LabelFailureDomainBetaZone])
}

// IsZonal reports whether a label's value goes with the zone, judging by its key.
func IsZonal(key string) bool {
	name := strings.ToLower(key[strings.LastIndexByte(key, '/')+1:])
	return name == "zone" || name == "zone-id" || name == "eniconfig"
}

// describesMachine reports whether a label differs among the types of a mixed group.
func describesMachine(key string) bool { return strings.HasSuffix(key, "/instance-type") }

// identifiesNode reports whether a label is unique to its node, though not its name.
func identifiesNode(key string) bool {
	return key == corev1.LabelHostname || strings.HasSuffix(key, "/instance-id")
}

type labelScope int

const (
	scopeCommon labelScope = iota
	scopeNode
	scopeZone
)

type labelVote struct {
	key, value string
	scope      labelScope
}

func agreeOnLabels(voters, ready []Sample, mixed bool, previous Labels) Labels {
	l := Labels{Common: map[string]string{}, Zones: zonesSeen(ready, previous.Zones)}
	for vote, n := range countLabels(voters, mixed) {
		switch {
		case !agreed(n, len(voters)):
		case vote.scope == scopeNode:
			l.PerNode = append(l.PerNode, vote.key)
		case vote.scope == scopeZone:
			l.PerZone = append(l.PerZone, vote.key)
		default:
			l.Common[vote.key] = vote.value
		}
	}
	slices.Sort(l.PerNode)
	slices.Sort(l.PerZone)
	if allYoung(voters) {
		// Feature discovery labels a node some time after it joins.
		for key, value := range previous.Common {
			if !slices.ContainsFunc(voters, func(s Sample) bool { return s.Node.Labels[key] != "" }) {
				l.Common[key] = value
			}
		}
	}
	if len(l.Common) == 0 {
		l.Common = nil
	}
	return l
}

func countLabels(voters []Sample, mixed bool) map[labelVote]int {
	votes := map[labelVote]int{}
	for _, s := range voters {
		labels := s.Node.Labels
		zone := ZoneOf(labels)
		for key, value := range labels {
			switch {
			case identifiesNode(key) || mixed && describesMachine(key):
			case value == s.Node.Name && strings.Contains(key, "/"):
				votes[labelVote{key: key, scope: scopeNode}]++
			case zone != "" && IsZonal(key):
				if value == zone {
					votes[labelVote{key: key, scope: scopeZone}]++
				}
			default:
				votes[labelVote{key: key, value: value}]++
			}
		}
	}
	return votes
}

// zonesSeen adds to the previous zones: a group still covers one that it has left.
func zonesSeen(ready []Sample, previous map[string]map[string]string) map[string]map[string]string {
	zones := map[string]map[string]string{}
	for _, s := range ready {
		zone := ZoneOf(s.Node.Labels)
		if _, seen := zones[zone]; seen || zone == "" {
			continue
		}
		zones[zone] = map[string]string{}
		for key, value := range s.Node.Labels {
			if IsZonal(key) && value != zone {
				zones[zone][key] = value
			}
		}
	}
	if len(zones) == 0 {
		return previous
	}
	merged := make(map[string]map[string]string, len(zones))
	maps.Copy(merged, previous)
	maps.Copy(merged, zones)
	return merged
}

// agreeOnTaints keeps the taints that every node carries and was plausibly born
// with. A wrong taint stops growth for good, while a missed one costs one launch.
func agreeOnTaints(voters []Sample, prior Prior) []corev1.Taint {
	if len(voters) == 0 {
		return nil
	}
	var taints []corev1.Taint
	for _, taint := range voters[0].Taints {
		everywhere := !slices.ContainsFunc(voters, func(s Sample) bool { return !slices.Contains(s.Taints, taint) })
		if everywhere && prior.believes(taint, voters) {
			taints = append(taints, taint)
		}
	}
	return taints
}

func (p Prior) believes(taint corev1.Taint, voters []Sample) bool {
	if p.Previous != nil {
		// The same nodes were seen without it, so someone has put it on them since.
		return slices.Contains(p.Previous.Taints, taint) || p.hasNewcomer(voters)
	}
	return p.Declared == nil || len(voters) > 1
}

// keptTaints asks only settled nodes, since a young one may yet lose a taint.
func keptTaints(ready []Sample, declared *corev1.Node, previous map[string]bool) map[string]bool {
	if declared == nil || len(declared.Spec.Taints) == 0 || allYoung(ready) {
		return previous
	}
	kept := map[string]bool{}
	for _, taint := range declared.Spec.Taints {
		kept[taint.Key] = slices.ContainsFunc(ready, func(s Sample) bool {
			return s.settled() && slices.ContainsFunc(s.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key })
		})
	}
	return kept
}

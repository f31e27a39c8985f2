package topology

import (
	corev1 "k8s.io/api/core/v1"
)

// scope is the set of nodes that a spread constraint looks at, by domain.
type scope struct {
	eligible func(*corev1.Node) bool
	domains  *domains
	verdicts []verdict

	members  []*member
	memberOf map[domainID]*member
	// live counts the domains that have a node; grown and shrunk, how often one came or went.
	live, grown, shrunk int
}

type verdict uint8

const (
	undecided verdict = iota
	included
	excluded
)

// member is one domain of a scope.
type member struct {
	domain domainID
	live   int
	seen   []*Node
}

func (m *member) anyNode() *Node {
	for !m.seen[len(m.seen)-1].Live {
		m.seen = m.seen[:len(m.seen)-1]
	}
	return m.seen[len(m.seen)-1]
}

func (x *Index) scopeOf(key, topologyKey string, eligible func(*corev1.Node) bool) *scope {
	if s := x.scopeFor[key]; s != nil {
		return s
	}
	s := &scope{eligible: eligible, domains: x.domainsOf(topologyKey), memberOf: map[domainID]*member{}}
	for _, node := range x.nodes {
		if node.Live {
			s.update(node)
		}
	}
	x.scopeFor[key] = s
	x.scopes = append(x.scopes, s)
	return s
}

func (s *scope) includes(node *Node) bool {
	for len(s.verdicts) <= node.ID {
		s.verdicts = append(s.verdicts, undecided)
	}
	if s.verdicts[node.ID] == undecided {
		s.verdicts[node.ID] = excluded
		if s.eligible(node.Object) {
			s.verdicts[node.ID] = included
		}
	}
	return s.verdicts[node.ID] == included
}

func (s *scope) update(node *Node) {
	if !s.includes(node) {
		return
	}
	domain := s.domains.of(node)
	m := s.memberOf[domain]
	if m == nil {
		m = &member{domain: domain}
		s.memberOf[domain] = m
		s.members = append(s.members, m)
	}
	if node.Live {
		m.seen = append(m.seen, node)
		if m.live++; m.live == 1 {
			s.live++
			s.grown++
		}
	} else if m.live--; m.live == 0 {
		s.live--
		s.shrunk++
	}
}

package topology

import corev1 "k8s.io/api/core/v1"

// tally counts some pods in each domain of one topology key.
type tally struct {
	id        int
	selectors []podSelector
	domains   *domains
	byDomain  map[domainID]*occupants
	total     int
	// changes lists every resident that came or went, oldest first.
	changes []*Resident

	// scope is set for a spread constraint, which counts only eligible nodes
	// and leaves out terminating pods.
	scope *scope
	// floor is at most the lowest domain's count, as of scopeGrown.
	floor      int
	scopeGrown int
	lowestAt   int
}

type occupants struct {
	count int
	// seen holds every live occupant, and some that have left.
	seen []*Resident
}

func (x *Index) newTally(key string, topologyKey string, selectors []podSelector) *tally {
	t := &tally{id: len(x.tallyFor), selectors: selectors, domains: x.domainsOf(topologyKey), byDomain: map[domainID]*occupants{}}
	x.tallyFor[key] = t
	return t
}

// watch counts the tally's pods now, and from now on.
func (x *Index) watch(t *tally) {
	a := x.anchorOf(t.selectors[0])
	for _, resident := range x.residentsAt(a) {
		if resident.Live && t.selects(resident.Pod) {
			t.update(resident)
		}
	}
	x.watchers.add(t, a)
}

func (t *tally) selects(pod *corev1.Pod) bool {
	for _, s := range t.selectors {
		if !s.matches(pod) {
			return false
		}
	}
	return true
}

func (t *tally) update(resident *Resident) {
	domain := t.domains.of(resident.Node)
	if domain == noDomain {
		return
	}
	if t.scope != nil && (resident.Pod.DeletionTimestamp != nil || !t.scope.includes(resident.Node)) {
		return
	}
	o := t.byDomain[domain]
	if o == nil {
		o = &occupants{}
		t.byDomain[domain] = o
	}
	t.changes = append(t.changes, resident)
	if resident.Live {
		o.count++
		t.total++
		o.seen = append(o.seen, resident)
		return
	}
	o.count--
	t.total--
	t.floor = min(t.floor, o.count)
}

func (t *tally) count(domain domainID) int {
	if o := t.byDomain[domain]; o != nil {
		return o.count
	}
	return 0
}

// witness returns a counted pod in the node's domain, or nil.
func (t *tally) witness(node *Node) *Resident {
	o := t.byDomain[t.domains.of(node)]
	if o == nil || o.count == 0 {
		return nil
	}
	for !o.seen[len(o.seen)-1].Live {
		o.seen = o.seen[:len(o.seen)-1]
	}
	return o.seen[len(o.seen)-1]
}

// anyWitness returns a counted pod in any domain, or nil.
func (t *tally) anyWitness() *Resident {
	if t.total == 0 {
		return nil
	}
	for _, resident := range t.changes {
		if resident.Live {
			return resident
		}
	}
	return nil
}

// lowest returns a node in the emptiest eligible domain, and that domain's
// count. The search resumes where it last ended, so filling many domains in
// turn costs one pass for each level.
func (t *tally) lowest() (*Node, int) {
	if t.scopeGrown != t.scope.grown {
		t.floor, t.scopeGrown = 0, t.scope.grown
	}
	all := t.scope.members
	best, least := -1, 0
	for i := range all {
		at := (t.lowestAt + i) % len(all)
		if all[at].live == 0 {
			continue
		}
		if count := t.count(all[at].domain); best < 0 || count < least {
			best, least = at, count
		}
		if least <= t.floor {
			break
		}
	}
	if best < 0 {
		return nil, 0
	}
	t.lowestAt, t.floor = best, least
	return all[best].anyNode(), least
}

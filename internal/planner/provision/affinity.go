package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/tandem/tandem/internal/planner/packing"
)

// leader is a batch whose pods satisfy another's pod affinity, or its own, within a topology key.
type leader struct {
	batch *Batch
	key   string
}

// maxLeaders bounds those that are kept for one batch. Any one of them would do.
const maxLeaders = 32

func leadersAmong(batches []*Batch) map[*Batch][]leader {
	leaders := map[*Batch][]leader{}
	var byLabel map[label][]*Batch
	byNamespace := map[string][]*Batch{}
	for _, b := range batches {
		terms := fwk.GetPodAffinityTerms(b.Pods[0].Spec.Affinity)
		if len(terms) == 0 {
			continue
		}
		if byLabel == nil {
			byLabel = map[label][]*Batch{}
			for _, other := range batches {
				pod := other.Pods[0]
				byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], other)
				for key, value := range pod.Labels {
					byLabel[label{key, value}] = append(byLabel[label{key, value}], other)
				}
			}
		}
		candidates := batches
		if terms[0].NamespaceSelector == nil && len(terms[0].Namespaces) == 0 {
			candidates = byNamespace[b.Pods[0].Namespace]
		}
		consider := func(other *Batch) {
			for _, key := range b.Class.Follows(other.Class) {
				leaders[b] = append(leaders[b], leader{other, key})
			}
		}
		consider(b)
		for _, other := range mayMatch(terms[0].LabelSelector, candidates, byLabel) {
			if len(leaders[b]) >= maxLeaders {
				break
			}
			if other != b {
				consider(other)
			}
		}
	}
	return leaders
}

// mayMatch narrows the batches by one of a selector's requirements.
func mayMatch(selector *metav1.LabelSelector, batches []*Batch, byLabel map[label][]*Batch) []*Batch {
	if selector == nil {
		return nil
	}
	var narrowest label
	for key, value := range selector.MatchLabels {
		if found := byLabel[label{key, value}]; len(found) < len(batches) || len(found) == len(batches) && key < narrowest.key {
			batches, narrowest = found, label{key, value}
		}
	}
	for _, e := range selector.MatchExpressions {
		if e.Operator == metav1.LabelSelectorOpIn && len(e.Values) == 1 && len(byLabel[label{e.Key, e.Values[0]}]) < len(batches) {
			batches = byLabel[label{e.Key, e.Values[0]}]
		}
	}
	return batches
}

// follows says whether a batch needs another, or itself, within a key.
func (p *proposal) follows(b, other *Batch, key string) bool {
	return slices.Contains(p.leaders[b], leader{other, key})
}

// gatherInDomains chooses one zone for each connected set of pods that must share
// one. Left alone, the first would take its cheapest place, and strand the others.
func (p *proposal) gatherInDomains(items []item) []item {
	var keys []string
	for _, it := range items {
		for _, part := range it.parts() {
			for _, l := range p.leaders[part.batch] {
				if l.key != corev1.LabelHostname && !slices.Contains(keys, l.key) {
					keys = append(keys, l.key)
				}
			}
		}
	}
	for _, key := range keys {
		g := &gatherer{proposal: p, key: key, items: items, holding: map[*Batch][]int{}}
		items = g.gather()
	}
	return items
}

type gatherer struct {
	*proposal
	key   string
	items []item
	// holding lists the items that have each batch's pods.
	holding map[*Batch][]int
	// quotas is what the sets so far have left.
	quotas []int64
}

// leadersOf returns the batches that an item's pods follow within the key.
func (g *gatherer) leadersOf(it item) (leaders []*Batch) {
	for _, part := range it.parts() {
		for _, l := range g.leaders[part.batch] {
			if l.key == g.key {
				leaders = append(leaders, l.batch)
			}
		}
	}
	return leaders
}

func (g *gatherer) gather() []item {
	for i, it := range g.items {
		for _, part := range it.parts() {
			if it.possible() {
				g.holding[part.batch] = append(g.holding[part.batch], i)
			}
		}
	}
	sets, count := packing.NewSets(len(g.items)), len(g.items)
	var followers []int
	for i, it := range g.items[:count] {
		leaders := g.leadersOf(it)
		// A pod that fits as it is and does not match itself has a leader running already.
		anchored := !it.awaitsLeader && len(it.followers) == 0 && !slices.Contains(leaders, it.batch)
		switch {
		case len(leaders) == 0 || anchored || !it.possible():
		case len(it.batch.wideSpreads) > 0 && it.awaitsLeader:
			if domains := g.domainsOf(it, g.key); len(domains) > 0 {
				g.items[i] = g.within(it, domains[0])
				g.bringLeader(leaders, domains[0])
			}
		default:
			followers = append(followers, i)
			for _, b := range leaders {
				for _, other := range g.holding[b] {
					if other < count {
						sets.Join(i, other)
					}
				}
			}
		}
	}
	bySet := map[int][]int{}
	for _, i := range followers {
		bySet[sets.Find(i)] = append(bySet[sets.Find(i)], i)
	}
	for set := range count {
		if len(bySet[set]) > 0 {
			g.settle(bySet[set])
		}
	}
	return g.items
}

// settle gives some followers, and one pod of each that they follow, the domain where they cost least.
func (g *gatherer) settle(followers []int) {
	var needed [][]*Batch
	var domains []label
	for _, i := range followers {
		leaders := g.leadersOf(g.items[i])
		amongFollowers := slices.ContainsFunc(leaders, func(b *Batch) bool {
			return slices.ContainsFunc(g.holding[b], func(other int) bool { return slices.Contains(followers, other) })
		})
		if !amongFollowers && !slices.ContainsFunc(needed, func(other []*Batch) bool { return slices.Equal(other, leaders) }) {
			needed = append(needed, leaders)
		}
		for _, domain := range g.domainsOf(g.items[i], g.key) {
			if !slices.Contains(domains, domain) {
				domains = append(domains, domain)
			}
		}
	}
	var best packing.Solution
	var bestDomain label
	var quotas []int64
	for _, domain := range domains {
		var trial []item
		for _, i := range followers {
			trial = append(trial, g.within(g.items[i], domain))
		}
		for _, leaders := range needed {
			at := g.leaderIn(leaders, domain)
			if at < 0 {
				trial = nil
				break
			}
			trial = append(trial, g.within(g.items[at], domain))
			trial[len(trial)-1].count = 1
		}
		if trial == nil {
			continue
		}
		if solution, left := g.estimate(trial); bestDomain.key == "" || solution.BetterThan(best) {
			best, bestDomain, quotas = solution, domain, left
		}
	}
	for _, i := range followers {
		g.items[i] = g.within(g.items[i], bestDomain)
	}
	if bestDomain.key != "" {
		g.quotas = quotas
		for _, leaders := range needed {
			g.bringLeader(leaders, bestDomain)
		}
	}
}

// estimate packs a set by itself, and returns the quotas that this leaves. Small sets will
// share nodes, so one that the others seem to leave no room for is tried on the whole quotas, at a price.
func (g *gatherer) estimate(items []item) (packing.Solution, []int64) {
	problem := g.newModel(items).problem
	whole := problem.Quotas
	if g.quotas != nil {
		problem.Quotas = g.quotas
	}
	solution := packing.Solve(problem)
	left := problem.Without(solution.Loads).Quotas
	if solution.Unpacked > 0 && g.quotas != nil {
		const crowded = 1000
		problem.Quotas = whole
		solution = packing.Solve(problem)
		solution.Cost *= crowded
	}
	return solution, left
}

// leaderIn returns an item of one of the leaders that can go in a domain, if possible one that goes there anyway, or -1.
func (g *gatherer) leaderIn(leaders []*Batch, domain label) int {
	found := -1
	for _, b := range leaders {
		for _, i := range g.holding[b] {
			if it := g.within(g.items[i], domain); it.possible() {
				if slices.Equal(it.limit, g.items[i].limit) {
					return i
				}
				if found < 0 {
					found = i
				}
			}
		}
	}
	return found
}

func (g *gatherer) bringLeader(leaders []*Batch, domain label) {
	at := g.leaderIn(leaders, domain)
	if at < 0 {
		return
	}
	if one := g.within(g.items[at], domain); !slices.Equal(one.limit, g.items[at].limit) {
		one.count, g.items[at].count = 1, g.items[at].count-1
		for _, part := range one.parts() {
			g.holding[part.batch] = append(g.holding[part.batch], len(g.items))
		}
		g.items = append(g.items, one)
	}
}

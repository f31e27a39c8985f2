package provision

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// costlyDomain is how many times the cheapest domain's price another may cost, and still be opened for a spread.
const costlyDomain = 1.25

// spreadDomains is what the pods that spread over one key have to choose from.
type spreadDomains struct {
	key string
	// buyable lists the domains, with the offers that suit the pods in each.
	buyable []label
	offers  map[label]map[*Offer]bool
	// empty marks those that the scheduler does not count yet, and fewest is the least number that it counts for a pod.
	empty  map[label]bool
	fewest int
	// need is what the pods take together.
	need map[corev1.ResourceName]float64
}

func (p *proposal) noteDomains(it item, key string, existing map[string]int) {
	if !p.first || len(p.avoided) > 0 {
		return
	}
	at := slices.IndexFunc(p.domains, func(d *spreadDomains) bool { return d.key == key })
	if at < 0 {
		at = len(p.domains)
		p.domains = append(p.domains, &spreadDomains{
			key: key, offers: map[label]map[*Offer]bool{}, empty: map[label]bool{}, fewest: len(existing), need: map[corev1.ResourceName]float64{},
		})
	}
	d := p.domains[at]
	d.fewest = min(d.fewest, len(existing))
	for name, amount := range it.batch.Class.Needs().All() {
		d.need[name] += float64(amount) * float64(it.count)
	}
	for bin, o := range p.offers {
		if it.limit[bin] == 0 {
			continue
		}
		if value, ok := o.Template.Node.Labels[key]; ok {
			domain := label{key, value}
			if d.offers[domain] == nil {
				d.buyable, d.offers[domain] = append(d.buyable, domain), map[*Offer]bool{}
			}
			d.offers[domain][o] = true
			if _, counted := existing[value]; !counted {
				d.empty[domain] = true
			}
		}
	}
}

// price is about what an even share of the pods would cost in a domain.
func (d *spreadDomains) price(domain label) float64 {
	least := math.Inf(1)
	for o := range d.offers[domain] {
		nodes := 1.0
		for name, need := range d.need {
			if free := o.Free(name); free > 0 {
				nodes = max(nodes, math.Ceil(need/float64(len(d.buyable))/float64(free)))
			}
		}
		least = min(least, nodes*o.Group.Cost)
	}
	return least
}

// emptyDomains returns the domains without a node that pick accepts.
func (s *search) emptyDomains(pick func(*spreadDomains, label) bool) (found []label) {
	for _, d := range s.domains {
		for _, domain := range d.buyable {
			if d.empty[domain] && pick(d, domain) {
				found = append(found, domain)
			}
		}
	}
	return found
}

// openDomains settles which empty zones a spread opens. Whoever asks for a spread wants
// the zones used, but the scheduler counts only those with a node. So a zone stays empty
// if that places more pods. It also does if that costs less, and either the zone is
// costly or the pods are spread over two others already.
func (s *search) openDomains(converge func() *round) *round {
	s.domains, s.avoided = nil, nil
	best, kept := s.attempt(converge, func(*round) bool {
		return len(s.emptyDomains(func(*spreadDomains, label) bool { return true })) == 0
	})
	if kept {
		return best
	}
	var avoided []label
	// try also keeps the domains empty that pick accepts.
	try := func(pick func(*spreadDomains, label) bool) bool {
		more := s.emptyDomains(func(d *spreadDomains, domain label) bool { return !slices.Contains(avoided, domain) && pick(d, domain) })
		if len(more) == 0 || s.outOfTime() {
			return false
		}
		s.avoided = slices.Concat(avoided, more)
		latest := s.inFork(converge)
		if !latest.betterThan(best) {
			return false
		}
		best, avoided = latest, s.avoided
		return true
	}
	for again := true; again && best.left > 0; {
		used := s.usage(best.slots)
		again = try(func(d *spreadDomains, domain label) bool {
			return !slices.ContainsFunc(slices.Collect(maps.Keys(d.offers[domain])), func(o *Offer) bool { return used.allows(o, 1) })
		})
	}
	try(func(d *spreadDomains, domain label) bool {
		return slices.ContainsFunc(d.buyable, func(other label) bool {
			return !slices.Contains(avoided, other) && d.price(domain) > costlyDomain*d.price(other)
		})
	})
	try(func(d *spreadDomains, _ label) bool { return d.fewest >= 2 })
	s.avoided = nil
	return s.replay(best)
}

// outsideAvoided keeps all pods out of the avoided domains if they can go elsewhere, since any node opens one.
func (p *proposal) outsideAvoided(items []item) []item {
	for _, domain := range p.avoided {
		if slices.ContainsFunc(p.round.slots, func(slot *Slot) bool { return slot.Offer != nil && slot.Offer.isIn(domain) }) {
			continue
		}
		for i, it := range items {
			items[i] = it.preferring(func(bin int) bool { return !p.offers[bin].isIn(domain) })
		}
	}
	return items
}

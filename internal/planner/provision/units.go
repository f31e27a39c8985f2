package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/packing"
)

// unit is one pod and those that must be on its host, which are packed as one.
type unit struct {
	item
	need []int64
}

// unitBuilder deals followers out evenly, since small units are the easiest to pack.
type unitBuilder struct {
	*proposal
	dimensions dimensions
	rooms      [][]int64
	items      []item
	// holding lists the units that have each batch's pods, and loose the items whose pods could begin one.
	holding map[*Batch][]*unit
	loose   map[*Batch][]int
	units   []*unit
}

// gatherOnHosts handles pods that need another waiting pod on their host. No
// empty node takes them, so they are packed with the pod that they follow.
func (p *proposal) gatherOnHosts(items []item) []item {
	var followers []int
	var batches []*Batch
	for i, it := range items {
		batches = append(batches, it.batch)
		if slices.ContainsFunc(p.leaders[it.batch], func(l leader) bool { return l.key == corev1.LabelHostname }) {
			followers = append(followers, i)
		}
	}
	if len(followers) == 0 {
		return items
	}
	u := &unitBuilder{proposal: p, dimensions: p.dimensionsOf(batches), items: items, holding: map[*Batch][]*unit{}, loose: map[*Batch][]int{}}
	for _, o := range p.offers {
		u.rooms = append(u.rooms, p.roomOf(o, u.dimensions))
	}
	for i, it := range items {
		if it.possible() && !slices.Contains(followers, i) {
			u.loose[it.batch] = append(u.loose[it.batch], i)
		}
	}
	// A follower's leader may be a follower itself.
	for progress := true; progress; {
		progress = false
		for _, i := range followers {
			for items[i].possible() && u.attach(i) {
				progress = true
			}
		}
	}
	for _, i := range followers {
		if items[i].awaitsLeader || p.follows(items[i].batch, items[i].batch, corev1.LabelHostname) {
			items[i].count = 0
		}
	}
	return append(items, u.merged()...)
}

// attach puts one of an item's pods beside a leader that has no follower yet, else in the smallest unit that holds it.
func (u *unitBuilder) attach(i int) bool {
	it := &u.items[i]
	var candidates []*unit
	for _, l := range u.leaders[it.batch] {
		if l.key != corev1.LabelHostname {
			continue
		}
		for _, at := range u.loose[l.batch] {
			if fresh := u.begin(u.items[at]); u.items[at].count > 0 && u.join(fresh, it) {
				u.items[at].count--
				u.keep(fresh)
				return true
			}
		}
		candidates = append(candidates, u.holding[l.batch]...)
	}
	if len(candidates) == 0 && !it.awaitsLeader && u.follows(it.batch, it.batch, corev1.LabelHostname) {
		// The first pod of a set that follows itself needs no other, and no second one is let off.
		u.keep(u.begin(*it))
		it.count--
		return true
	}
	for len(candidates) > 0 {
		smallest := slices.MinFunc(candidates, func(a, b *unit) int { return a.pods() - b.pods() })
		if u.join(smallest, it) {
			return true
		}
		candidates = slices.DeleteFunc(candidates, func(other *unit) bool { return other == smallest })
	}
	return false
}

func (v *unit) pods() (n int) {
	for _, p := range v.followers {
		n += p.each
	}
	return n
}

func (u *unitBuilder) begin(it item) *unit {
	it.count = 1
	return &unit{item: it, need: u.needOf(it.batch, u.dimensions)}
}

func (u *unitBuilder) keep(v *unit) {
	u.units, u.holding[v.batch] = append(u.units, v), append(u.holding[v.batch], v)
}

// join adds one of an item's pods to a unit, if some offer still holds that.
func (u *unitBuilder) join(v *unit, it *item) bool {
	each := 1
	for _, p := range v.parts() {
		if p.batch == it.batch {
			each += p.each
		} else if cannotShareHost(p.batch, it.batch) {
			return false
		}
	}
	grown := packing.Item{Need: u.needOf(it.batch, u.dimensions), Limit: make([]int, len(v.limit))}
	for k := range grown.Need {
		grown.Need[k] += v.need[k]
	}
	for bin, limit := range v.limit {
		if limit > 0 && grown.Fit(u.rooms[bin]) > 0 {
			grown.Limit[bin] = min(limit, it.limit[bin]/each)
		}
	}
	if slices.Max(grown.Limit) == 0 {
		return false
	}
	if at := slices.IndexFunc(v.followers, func(p part) bool { return p.batch == it.batch }); at >= 0 {
		v.followers[at].each++
	} else {
		v.followers = append(v.followers, part{it.batch, 1})
	}
	if each == 1 {
		u.holding[it.batch] = append(u.holding[it.batch], v)
	}
	v.need, v.limit = grown.Need, grown.Limit
	it.count--
	return true
}

// merged makes one item of the units that are alike.
func (u *unitBuilder) merged() (items []item) {
	kinds := map[*Batch][]int{}
	for _, v := range u.units {
		at := slices.IndexFunc(kinds[v.batch], func(i int) bool {
			return slices.Equal(items[i].followers, v.followers) && slices.Equal(items[i].limit, v.limit)
		})
		if at >= 0 {
			items[kinds[v.batch][at]].count++
		} else {
			kinds[v.batch], items = append(kinds[v.batch], len(items)), append(items, v.item)
		}
	}
	return items
}

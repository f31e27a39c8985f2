package packing

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// A repacking makes repackTries for each pair of a host and an item, within repackWork comparisons.
	repackTries = 20
	repackWork  = 3_000_000
	// repackSlack is how much worse than the last a try may be at first, as a share of a host's mean gain.
	repackSlack = 0.03
	// fillBonus is the share of a new bin's cost that the search counts by its fill, which leads it to empty one.
	fillBonus = 0.25
	// sampledBins is how many kinds of bin compete for each new one.
	sampledBins = 4
)

// Host is a container that is in use. It can take more items, or be given up for its own to move.
type Host struct {
	// Room is what is free, and Limit how many more of each item it takes.
	Room  []int64
	Limit []int
	Holds []Portion
	// Gain is what giving it up saves. A host with none stays.
	Gain float64
	// Goes is set for the hosts that the search begins without.
	Goes bool
}

// Repacking is some hosts to give up, and where their items go.
type Repacking struct {
	// Goes and Takes have an entry for each host. The items that no host takes need new bins.
	Goes  []bool
	Takes [][]Portion
	// Bins has the kind of each of those, and Saving is the gains less their cost.
	Bins   []int
	Saving float64
}

// Repack gives up at most so many hosts, for the largest saving that it finds. The loose
// items need a place whichever go. Each item's Count is all that there is of it.
//
// It is a local search: each try gives up a host or takes one back, empties a few
// containers, and fills them again. Its chance is seeded, so equal problems get equal answers.
func Repack(p Problem, hosts []Host, loose []Portion, most int) (_ Repacking, found bool) {
	r := newRepacker(p, hosts, most)
	current := r.first(loose)
	best, tries := current, repackTries*len(hosts)*len(p.Items)
	for try := 0; try < tries && r.work < repackWork && len(r.movable) > 0 && current != nil; try++ {
		left := 1 - max(float64(try)/float64(tries), float64(r.work)/repackWork)
		next := r.vary(current)
		if next == nil {
			continue
		}
		isBest, isTaken := next.saving > best.saving+epsilon, next.score > current.score+r.slack*left*math.Log(1-r.random.Float64())
		if isBest || isTaken {
			next = next.clone()
		}
		if isBest {
			best = next
		}
		if isTaken {
			current = next
		}
	}
	if best == nil {
		return Repacking{}, false
	}
	result := Repacking{Saving: best.saving}
	for _, c := range best.containers[:len(hosts)] {
		result.Goes, result.Takes = append(result.Goes, c.gone), append(result.Takes, c.portions)
	}
	for _, c := range best.containers[len(hosts):] {
		result.Bins = append(result.Bins, c.bin)
	}
	return result, true
}

// container is a host or a new bin, with the items that were moved into it. Its slices are never changed.
type container struct {
	// One of host and bin is anyBin.
	host, bin int
	gone      bool
	room      []int64
	portions  []Portion
	worth     float64
}

// arrangement has a container for each host, and then the new bins.
type arrangement struct {
	containers []container
	gone       int
	// score is the saving as the search counts it.
	saving, score float64
}

func (a *arrangement) clone() *arrangement {
	copied := *a
	copied.containers = slices.Clone(a.containers)
	return &copied
}

type repacker struct {
	problem Problem
	hosts   []Host
	movable []int
	most    int
	values  []float64
	slack   float64
	random  *rand.Rand
	work    int

	// loose counts the items that a try has yet to place, and waiting lists them. weights steer its choices.
	loose, waiting []int
	weights        []float64
	open           []int
	// neighbour is reused, since most tries are thrown away.
	neighbour arrangement
}

func newRepacker(p Problem, hosts []Host, most int) *repacker {
	r := &repacker{
		problem: p, hosts: hosts, most: most, values: newSolver(p).values, random: rand.New(rand.NewPCG(1, 1)),
		loose: make([]int, len(p.Items)), weights: make([]float64, len(p.Items)),
	}
	for h, host := range hosts {
		if host.Gain > 0 {
			r.movable, r.slack = append(r.movable, h), r.slack+host.Gain
		}
	}
	r.slack *= repackSlack / float64(max(1, len(r.movable)))
	return r
}

// first places the loose items, with the hosts given up that are marked so, or else with none.
func (r *repacker) first(loose []Portion) *arrangement {
	for _, marked := range []bool{true, false} {
		a := &arrangement{}
		clear(r.loose)
		r.loosen(loose, 1)
		for h, host := range r.hosts {
			a.containers = append(a.containers, container{host: h, bin: anyBin, room: host.Room})
			if marked && host.Goes && host.Gain > 0 && a.gone < r.most {
				r.giveUp(a, h)
			}
		}
		if r.refill(a) {
			return a
		}
	}
	return nil
}

// vary returns a neighbour of an arrangement, or nil if its items do not all find a place. It lasts until the next call.
func (r *repacker) vary(from *arrangement) *arrangement {
	a := &r.neighbour
	*a = arrangement{containers: append(a.containers[:0], from.containers...), gone: from.gone}
	clear(r.loose)
	r.work += len(a.containers) + len(r.loose)
	for range r.random.IntN(3) {
		if h := r.movable[r.random.IntN(len(r.movable))]; a.containers[h].gone {
			r.takeBack(a, h)
		} else {
			r.giveUp(a, h)
		}
	}
	if a.gone > r.most {
		return nil
	}
	for range 1 + r.random.IntN(3) {
		r.empty(&a.containers[r.random.IntN(len(a.containers))])
	}
	if added := a.containers[len(r.hosts):]; len(added) > 0 {
		// The last is the likeliest to be half empty.
		r.empty(&added[max(r.random.IntN(len(added)), r.random.IntN(2)*(len(added)-1))])
	}
	if !r.refill(a) {
		return nil
	}
	return a
}

func (r *repacker) loosen(portions []Portion, sign int) {
	for _, portion := range portions {
		r.loose[portion.Item] += sign * portion.Count
	}
}

func (r *repacker) empty(c *container) {
	r.loosen(c.portions, 1)
	if c.portions, c.worth = nil, 0; c.host != anyBin {
		c.room = r.hosts[c.host].Room
	}
}

func (r *repacker) giveUp(a *arrangement, h int) {
	r.empty(&a.containers[h])
	r.loosen(r.hosts[h].Holds, 1)
	a.containers[h].gone, a.gone = true, a.gone+1
}

// takeBack finds a host's items again, first in the new bins.
func (r *repacker) takeBack(a *arrangement, h int) {
	r.loosen(r.hosts[h].Holds, -1)
	a.containers[h].gone, a.gone = false, a.gone-1
	for i := range slices.Backward(a.containers) {
		if c := &a.containers[i]; slices.ContainsFunc(c.portions, func(p Portion) bool { return r.loose[p.Item] < 0 }) {
			r.empty(c)
		}
	}
}

// refill puts the loose items into the containers and then into new bins, and weighs the result.
func (r *repacker) refill(a *arrangement) bool {
	a.containers = slices.DeleteFunc(a.containers, func(c container) bool { return c.host == anyBin && len(c.portions) == 0 })
	r.waiting = r.waiting[:0]
	largestFirst := r.random.IntN(2) == 0
	for i, count := range r.loose {
		if count == 0 {
			continue
		}
		r.waiting, r.weights[i] = append(r.waiting, i), r.values[i]*r.values[i]*(0.5+r.random.Float64())
		if largestFirst {
			r.weights[i] *= r.values[i]
		}
	}
	start := r.random.IntN(len(a.containers))
	for i := range a.containers {
		if c := &a.containers[(start+i)%len(a.containers)]; !c.gone {
			r.fill(c)
		}
	}
	for slices.ContainsFunc(r.waiting, func(i int) bool { return r.loose[i] > 0 }) {
		c, found := r.newBin(a)
		if !found {
			return false
		}
		a.containers = append(a.containers, c)
	}
	for _, c := range a.containers {
		if c.gone {
			a.saving += r.hosts[c.host].Gain
		} else if c.host == anyBin {
			cost := r.problem.Bins[c.bin].Cost
			a.saving, a.score = a.saving-cost, a.score+fillBonus*(cost-math.Sqrt(cost*min(cost, c.worth)))
		}
	}
	a.score += a.saving
	return true
}

// newBin fills the best value among a few kinds of bin that take something.
func (r *repacker) newBin(a *arrangement) (best container, found bool) {
	sampled, bestRatio := 0, 0.0
	for _, bin := range r.random.Perm(len(r.problem.Bins)) {
		if r.work++; r.used(a, bin) >= r.problem.Available(bin) {
			continue
		}
		c := container{host: anyBin, bin: bin, room: r.problem.Bins[bin].Room}
		if r.fill(&c); len(c.portions) == 0 {
			continue
		}
		r.loosen(c.portions, 1)
		if ratio := c.worth / max(r.problem.Bins[bin].Cost, epsilon); ratio > bestRatio {
			best, bestRatio, found = c, ratio, true
		}
		if sampled++; sampled == sampledBins {
			break
		}
	}
	r.loosen(best.portions, -1)
	return best, found
}

func (r *repacker) used(a *arrangement, bin int) (n int) {
	for _, c := range a.containers[len(r.hosts):] {
		if c.bin == bin {
			n++
		}
	}
	return n
}

// fill adds, again and again, the loose item that gives most worth for the room that is left.
func (r *repacker) fill(c *container) {
	r.open = append(r.open[:0], r.waiting...)
	for copied := false; ; {
		r.work += len(r.open)
		best, bestScore, still := anyBin, 0.0, r.open[:0]
		for _, i := range r.open {
			item := &r.problem.Items[i]
			if r.loose[i] == 0 || !item.fits(c.room) || r.spare(c, i) <= 0 {
				continue
			}
			crowding := epsilon
			for k, need := range item.Need {
				if need > 0 {
					share := float64(need) / float64(c.room[k])
					crowding += share * share
				}
			}
			if still = append(still, i); best == anyBin || r.weights[i]/crowding > bestScore {
				best, bestScore = i, r.weights[i]/crowding
			}
		}
		if r.open = still; best == anyBin {
			return
		}
		if !copied {
			c.room, c.portions, copied = slices.Clone(c.room), slices.Clone(c.portions), true
		}
		r.add(c, best)
	}
}

// add puts in one of a large item, or a handful of a small one.
func (r *repacker) add(c *container, i int) {
	item := &r.problem.Items[i]
	count := min(r.loose[i], r.spare(c, i), max(1, item.Fit(c.room)/4))
	for k, need := range item.Need {
		c.room[k] -= need * int64(count)
	}
	r.loose[i], c.worth = r.loose[i]-count, c.worth+r.values[i]*float64(count)
	if at := slices.IndexFunc(c.portions, func(p Portion) bool { return p.Item == i }); at >= 0 {
		c.portions[at].Count += count
	} else {
		c.portions = append(c.portions, Portion{i, count})
	}
}

// spare is how many more of an item the container's limit allows.
func (r *repacker) spare(c *container, item int) (limit int) {
	if c.host == anyBin {
		limit = r.problem.Items[item].Limit[c.bin]
	} else {
		limit = r.hosts[c.host].Limit[item]
	}
	if limit == Unlimited {
		return limit
	}
	for _, portion := range c.portions {
		if portion.Item == item {
			limit -= portion.Count
		}
	}
	return limit
}

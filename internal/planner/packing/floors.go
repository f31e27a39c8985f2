package packing

import "slices"

// floored is a problem in which every bin has the room for the levels' floors taken out,
// and the level items are only what lies above them. Markers, which are items of no size
// and one to a bin, see to it that there are enough bins to hold the floors.
type floored struct {
	*leveller
	Problem
	floors []int
	// markers has an entry for each item beyond the original ones.
	markers []marker
	// used is, after solve, how many bins each level should have been spread over.
	used []int
}

// marker has a level and an item only if several of the level's items could fill a bin's floor.
type marker struct{ level, item int }

// withFloors returns the problem with each level spread over so many bins, or nil if none needs a floor for that.
func (l *leveller) withFloors(binCounts []int) *floored {
	f := &floored{leveller: l, Problem: l.problem.Without(nil), floors: make([]int, len(l.levels))}
	f.Bins = slices.Clone(f.Bins)
	for bin := range f.Bins {
		f.Bins[bin].Room = slices.Clone(f.Bins[bin].Room)
	}
	closed, shared := make([]bool, len(f.Bins)), map[string]int{}
	for at, level := range l.levels {
		total := 0
		for _, i := range level.Items {
			total += f.Items[i].Count
		}
		if f.floors[at] = max(0, min(level.MaxFloor, ceilDiv(total, binCounts[at])-level.MaxSkew)); f.floors[at] > 0 {
			f.addMarkers(at, binCounts[at], total, f.reserve(at, closed), shared)
		}
	}
	if len(f.markers) == 0 {
		return nil
	}
	original := len(l.problem.Items)
	for i := range f.Items {
		f.Items[i].Limit = slices.Clone(f.Items[i].Limit)
		for bin := range f.Bins {
			if closed[bin] || i < original && f.Items[i].HasConflicts && f.floorKeepsOut(i, bin) {
				f.Items[i].Limit[bin] = 0
			}
		}
	}
	f.Conflict = func(a, b int) bool {
		if a < original || b < original {
			return a < original && b < original && l.problem.Conflict(a, b)
		}
		x, y := f.markers[a-original], f.markers[b-original]
		return x.level >= 0 && x.level == y.level
	}
	return f
}

// floorKeepsOut says whether an item outside the levels cannot share a bin with some floor.
func (f *floored) floorKeepsOut(item, bin int) bool {
	for at, level := range f.levels {
		if f.floors[at] > 0 && level.Counts[bin] && !slices.Contains(level.Items, item) &&
			slices.ContainsFunc(level.Items, func(i int) bool { return f.problem.Items[i].Limit[bin] > 0 && f.problem.conflict(i, item) }) {
			return true
		}
	}
	return false
}

// reserve takes a level's floor out of every bin, and closes those that cannot hold it.
// It says whether some bin allows more than one of the level's items.
func (f *floored) reserve(at int, closed []bool) (overlap bool) {
	level := f.levels[at]
	for bin, counts := range level.Counts {
		if !counts {
			continue
		}
		room, takers := f.Bins[bin].Room, 0
		largest := make([]int64, len(room))
		for _, i := range level.Items {
			if f.Items[i].Limit[bin] > 0 {
				takers++
				for k, need := range f.Items[i].Need {
					largest[k] = max(largest[k], need)
				}
			}
		}
		overlap, closed[bin] = overlap || takers > 1, closed[bin] || takers == 0
		for k := range room {
			room[k] -= largest[k] * int64(f.floors[at])
			closed[bin] = closed[bin] || room[k] < 0
		}
	}
	return overlap
}

// addMarkers gives each of a level's items its part of the bins, and leaves it the rest of its count.
func (f *floored) addMarkers(at, bins, total int, overlap bool, shared map[string]int) {
	level, floor := f.levels[at], f.floors[at]
	for _, i := range level.Items {
		count := f.Items[i].Count
		if count == 0 {
			continue
		}
		own := max(bins*count/total, ceilDiv(count, floor+level.MaxSkew))
		if level.ZoneSkew > 0 {
			own = max(own, ceilDiv(bins, len(level.Items)))
		}
		f.Items[i].Count = max(0, count-own*floor)
		limit := make([]int, len(f.Bins))
		for bin := range limit {
			limit[bin] = min(1, f.Items[i].Limit[bin])
		}
		m := marker{at, i}
		if !overlap {
			key := keyOf(len(limit), func(bin int) bool { return limit[bin] > 0 })
			if other, ok := shared[key]; ok {
				f.Items[other].Count = max(f.Items[other].Count, own)
				continue
			}
			m, shared[key] = marker{-1, -1}, len(f.Items)
		}
		f.markers = append(f.markers, m)
		f.Items = append(f.Items, Item{Count: own, Need: make([]int64, len(f.Items[i].Need)), Limit: limit, HasConflicts: overlap})
	}
}

// solve answers in the original items. A bin beyond those counted on gets
// a floor too, so a level's loads may add up to more than there is.
func (f *floored) solve(solve func(Problem) Solution, effort float64) Solution {
	p := f.Problem
	p.Effort = effort
	solution := solve(p)
	if len(f.markers) == 0 {
		return solution
	}
	// floorsOf counts the bins whose floor each item fills.
	original, floorsOf := len(f.problem.Items), map[int]int{}
	for n := range solution.Loads {
		load := &solution.Loads[n]
		portions := slices.DeleteFunc(slices.Clone(load.Portions), func(portion Portion) bool { return portion.Item >= original })
		for at, level := range f.levels {
			if f.floors[at] == 0 || !level.Counts[load.Bin] {
				continue
			}
			item := level.Items[slices.IndexFunc(level.Items, func(i int) bool { return f.problem.Items[i].Limit[load.Bin] > 0 })]
			for _, portion := range load.Portions {
				if portion.Item >= original && f.markers[portion.Item-original].level == at {
					item = f.markers[portion.Item-original].item
				}
			}
			portions, floorsOf[item] = plus(portions, item, f.floors[at]), floorsOf[item]+load.Times
		}
		load.Portions = portions
	}
	f.used = make([]int, len(f.levels))
	for at := range f.levels {
		f.settle(at, floorsOf, solution.Loads)
	}
	rest := f.problem.Without(solution.Loads)
	solution.Unpacked = rest.Count()
	return solution
}

// settle lowers a level to what its items can fill. If one zone has too
// many bins for its part of the pods, that holds back the other zones too.
func (f *floored) settle(at int, floorsOf map[int]int, loads []Load) {
	level, floor, total := f.levels[at], f.floors[at], 0
	for _, i := range level.Items {
		total += f.problem.Items[i].Count
	}
	for _, i := range level.Items {
		if count := f.problem.Items[i].Count; floorsOf[i] > 0 && count > 0 {
			floor, f.used[at] = min(floor, count/floorsOf[i]), max(f.used[at], floorsOf[i]*total/count)
		}
	}
	if level.ZoneSkew > 0 {
		most, fewest := 0, Unlimited
		for _, i := range level.Items {
			most, fewest = max(most, floorsOf[i]), min(fewest, floorsOf[i])
		}
		// To raise the floor, the zone with most bins needs the one with fewest to keep up.
		for floor > 0 && most*floor-level.ZoneSkew > fewest*(floor-1+level.MaxSkew) {
			floor--
		}
		f.used[at] = most * len(level.Items)
	}
	for _, load := range loads {
		for n, portion := range load.Portions {
			if floor < f.floors[at] && slices.Contains(level.Items, portion.Item) {
				load.Portions[n].Count = min(portion.Count, floor+level.MaxSkew)
			}
		}
	}
}

// plus changes the count of one item among some portions, in place.
func plus(portions []Portion, item, count int) []Portion {
	at := slices.IndexFunc(portions, func(p Portion) bool { return p.Item == item })
	if at < 0 {
		return append(portions, Portion{item, count})
	}
	if portions[at].Count += count; portions[at].Count == 0 {
		return slices.Delete(portions, at, at+1)
	}
	return portions
}

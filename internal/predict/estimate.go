package predict

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// anchorMinutes is how long a mean stands for the load at a moment.
	anchorMinutes = 2
	// An earlier day gives a scenario for each minute within slack of this time of day.
	slack = 1
	// recentMinutes each give a scenario, and together weigh recentWeight, where a day weighs about 1.
	recentMinutes, recentWeight = 20, 0.5
	// storageError is the part of a replica that a load may have gained by being stored.
	storageError   = 0.3
	longestHorizon = 30
)

// daysBack are the earlier days that are compared with today.
var daysBack = [...]int{1, 2, 3, 4, 5, 6, 7, 14}

// horizon is a lead time in whole minutes. A few seconds more are not worth another minute of idle room.
func horizon(lead time.Duration) int {
	return min(max(1, int((lead+40*time.Second)/time.Minute)), longestHorizon)
}

// Scenarios are the past minutes that the present is likened to. They are the same for all
// workloads, so that those that rose together in the past are seen to rise together.
type Scenarios struct {
	config Config
	now    Minute
	// days holds this time of day on each of daysBack, by the location's clocks.
	days    [len(daysBack)]Minute
	weights []float64
}

// ScenariosAt weighs the same weekday most, and a weekend least on a working day and the other way round.
func ScenariosAt(now time.Time, config Config) *Scenarios {
	s, local := &Scenarios{config: config, now: MinuteOf(now)}, now.In(config.location())
	weekend := func(t time.Time) bool { return t.Weekday() == time.Saturday || t.Weekday() == time.Sunday }
	for i, back := range daysBack {
		then, weight := local.AddDate(0, 0, -back), 1.0
		if back%7 == 0 {
			weight = 2.5
		} else if weekend(then) != weekend(local) {
			weight = 0.25
		}
		s.days[i] = MinuteOf(then)
		s.weights = append(s.weights, slices.Repeat([]float64{weight / (2*slack + 1)}, 2*slack+1)...)
	}
	s.weights = append(s.weights, slices.Repeat([]float64{recentWeight / recentMinutes}, recentMinutes)...)
	return s
}

// Autoscaler is what turns a load into replicas.
type Autoscaler struct {
	Current, Max int32
	// Tolerance is how far the load may exceed the replicas before any is added.
	Tolerance float64
}

func (a Autoscaler) replicasFor(load float64) int32 {
	if load <= float64(a.Current)*(1+a.Tolerance) {
		return a.Current
	}
	return max(a.Current, int32(min(math.Ceil(load-storageError), float64(a.Max))))
}

// Estimate is what one workload's past says of the time until a node could be ready.
type Estimate struct {
	// Load is the present one, and Peak the highest that is expected, in replicas at their target.
	Load, Peak float64
	// Replicas is what the autoscaler would make of Peak.
	Replicas int32
	// Days counts the earlier days that had this time of day.
	Days int

	autoscaler Autoscaler
	// peaks has one for each scenario, or NaN.
	peaks []float64
}

// Estimate looks lead ahead. It reads no minute after the scenarios' own.
func (sc *Scenarios) Estimate(s *Series, a Autoscaler, lead time.Duration) Estimate {
	e := Estimate{Load: mean(sc.now-anchorMinutes+1, anchorMinutes, s.at), autoscaler: a, peaks: make([]float64, 0, len(sc.weights))}
	if math.IsNaN(e.Load) {
		e.Load = float64(a.Current)
	}
	ahead := horizon(lead)
	var highs []float64
	for _, then := range sc.days {
		high := math.Inf(-1)
		for _, r := range s.risesFrom(then-slack, 2*slack+1, ahead) {
			peak := e.Load + r.to - r.from
			if s.SaturatedSince != 0 {
				// Pods at their limit hide how high the load is now, so an earlier day's level stands in.
				peak = max(peak, r.to)
			}
			if e.peaks = append(e.peaks, peak); peak > high {
				high = peak
			}
		}
		if !math.IsInf(high, 0) {
			highs = append(highs, high)
		}
	}
	// What only one day has seen is no pattern.
	slices.Sort(highs)
	ceiling := math.NaN()
	if e.Days = len(highs); e.Days > 1 {
		ceiling = highs[e.Days-2]
	}
	for i := range e.peaks {
		e.peaks[i] = min(e.peaks[i], ceiling)
	}
	for _, r := range s.risesFrom(sc.now-Minute(ahead+recentMinutes-1), recentMinutes, ahead) {
		e.peaks = append(e.peaks, e.Load+r.to-r.from)
	}
	if e.Peak = sc.quantile(e.peaks); math.IsNaN(e.Peak) {
		e.Peak = e.Load
	}
	e.Replicas = a.replicasFor(e.Peak)
	return e
}

// rise is the load at a minute, and the highest of the minutes that followed. Either is NaN after a gap.
type rise struct{ from, to float64 }

func (s *Series) risesFrom(first Minute, n, ahead int) []rise {
	start, loads := first-anchorMinutes+1, make([]float64, anchorMinutes-1+n+ahead)
	for i := range loads {
		loads[i] = s.at(start + Minute(i))
	}
	rises := make([]rise, n)
	for i := range rises {
		rises[i] = rise{mean(Minute(i), anchorMinutes, func(m Minute) float64 { return loads[m] }), slices.Max(loads[i+anchorMinutes:][:ahead])}
	}
	return rises
}

// quantile is over the scenarios that have a value, and NaN if they weigh too little to go by.
func (sc *Scenarios) quantile(values []float64) float64 {
	type weighted struct{ value, weight float64 }
	known, total := make([]weighted, 0, len(values)), 0.0
	for i, value := range values {
		if !math.IsNaN(value) {
			known, total = append(known, weighted{value, sc.weights[i]}), total+sc.weights[i]
		}
	}
	if total < recentWeight/2 {
		return math.NaN()
	}
	slices.SortFunc(known, func(a, b weighted) int { return cmp.Compare(a.value, b.value) })
	left := total*sc.config.Quantile - 1e-9
	for _, k := range known {
		if left -= k.weight; left <= 0 {
			return k.value
		}
	}
	return known[len(known)-1].value
}

// Noted returns the series with the estimate that it is to be scored on.
func (s *Series) Noted(e Estimate) *Series {
	if e.Replicas <= max(s.Open.Predicted, s.Open.Replicas) {
		return s
	}
	noted := *s
	noted.Open.Predicted = e.Replicas
	return &noted
}

// Claim is one workload's part in a pool of room.
type Claim struct {
	Estimate
	// Planned replicas have their room anyway.
	Planned int32
	// Size is a pod's, in any unit that the pool has in common.
	Size float64
}

// Share returns how many pods to plan for each of some workloads that can use each other's
// room. The quantile is that of their sum, so those that do not rise together need less than each would alone.
func (sc *Scenarios) Share(claims []Claim) []int {
	pods := make([]int, len(claims))
	if len(claims) == 1 {
		pods[0] = int(max(0, claims[0].Replicas-claims[0].Planned))
		return pods
	}
	sums, seen := make([]float64, len(sc.weights)), make([]bool, len(sc.weights))
	expected, most, whole := make([]float64, len(claims)), make([]float64, len(claims)), 0.0
	for i, c := range claims {
		known := 0.0
		for n, peak := range c.peaks {
			if !math.IsNaN(peak) {
				extra := float64(max(0, c.autoscaler.replicasFor(peak)-c.Planned))
				sums[n], seen[n], most[i] = sums[n]+extra*c.Size, true, max(most[i], extra)
				expected[i], known = expected[i]+extra*c.Size*sc.weights[n], known+sc.weights[n]
			}
		}
		expected[i] /= cmp.Or(known, 1)
		// In a scenario that it did not see, a workload counts with its mean.
		for n, peak := range c.peaks {
			if math.IsNaN(peak) {
				sums[n] += expected[i]
			}
		}
		whole += expected[i]
	}
	for n := range sums {
		if !seen[n] {
			sums[n] = math.NaN()
		}
	}
	room, owed := sc.quantile(sums), 0.0
	for i, c := range claims {
		if expected[i] > 0 {
			// What rounding gives one workload too much is taken from the next.
			owed += room * expected[i] / whole
			pods[i] = int(min(max(0, math.Ceil(owed/c.Size-1e-9)), most[i]))
			owed -= float64(pods[i]) * c.Size
		}
	}
	return pods
}

package predict

import (
	"bytes"
	"math"
	"slices"
	"time"
)

const (
	minutesPerDay = 24 * 60
	// keptDays reach back to the same weekday two weeks ago.
	keptDays = 15
	// longestSaturation is how far back a load that was hidden by limits is corrected.
	longestSaturation = 30
)

// Minute counts from the Unix epoch.
type Minute int64

// MinuteOf returns the minute that a time falls in.
func MinuteOf(t time.Time) Minute { return Minute(t.Unix() / 60) }

// Time is the minute's start.
func (m Minute) Time() time.Time { return time.Unix(int64(m)*60, 0).UTC() }

// Series is what is known of one workload's load. Nothing modifies one: Record returns a new one.
type Series struct {
	// Metric and Unit are those of the latest Load. All loads are in replicas of that Unit.
	Metric string  `json:"metric"`
	Unit   float64 `json:"unit"`
	// Days are in the order that they were first written.
	Days []Day `json:"days,omitempty"`
	// Open is the latest minute, which is not in Days yet.
	Open OpenMinute `json:"open"`
	// SaturatedSince is zero unless the pods are at their limit.
	SaturatedSince Minute `json:"saturatedSince,omitempty"`
	Score          Score  `json:"score"`
	// Filled is set once the past has been fetched from Prometheus.
	Filled bool `json:"filled,omitempty"`
}

// OpenMinute holds the highest values of a minute so far.
type OpenMinute struct {
	Minute Minute `json:"minute"`
	// Load is negative if none could be measured.
	Load float64 `json:"load"`
	Counts
}

// Day is the load of one UTC day, at a byte for each Step minutes.
type Day struct {
	Start Minute `json:"start"`
	Step  int    `json:"step"`
	// Codes run from 1 for no load to 255 for Top, and are finer near zero. A code of 0 is a gap.
	Top   float64 `json:"top"`
	Codes []byte  `json:"codes"`
}

// lowestTop makes a small workload's codes coarse enough to compress well.
const lowestTop = 64

func (d Day) encode(load float64) byte {
	if math.IsNaN(load) {
		return 0
	}
	return byte(1 + math.Round(254*math.Sqrt(min(load/d.Top, 1))))
}

func (d Day) decode(code byte) float64 {
	if code == 0 {
		return math.NaN()
	}
	share := float64(code-1) / 254
	return share * share * d.Top
}

// at is NaN in a gap. Between coarse steps it interpolates, so that they do not read as jumps.
func (d Day) at(m Minute) float64 {
	offset := int(m - d.Start)
	load := d.decode(d.Codes[offset/d.Step])
	if d.Step == 1 {
		return load
	}
	fromMiddle := (float64(offset%d.Step)+0.5)/float64(d.Step) - 0.5
	if neighbour := offset/d.Step + int(math.Copysign(1, fromMiddle)); neighbour >= 0 && neighbour < len(d.Codes) && d.Codes[neighbour] != 0 {
		load += math.Abs(fromMiddle) * (d.decode(d.Codes[neighbour]) - load)
	}
	return load
}

// newDay encodes the mean of each step's loads, which are NaN where they are unknown.
func newDay(start Minute, step int, load func(Minute) float64) Day {
	d, means := Day{Start: start, Step: step, Top: lowestTop, Codes: make([]byte, minutesPerDay/step)}, make([]float64, minutesPerDay/step)
	for i := range means {
		means[i] = mean(start+Minute(i*step), step, load)
		for means[i] > d.Top {
			d.Top *= 2
		}
	}
	for i := range means {
		d.Codes[i] = d.encode(means[i])
	}
	return d
}

// mean is over the known ones of n minutes, and NaN if there is none.
func mean(from Minute, n int, load func(Minute) float64) float64 {
	sum, known := 0.0, 0.0
	for m := from; m < from+Minute(n); m++ {
		if l := load(m); !math.IsNaN(l) {
			sum, known = sum+l, known+1
		}
	}
	return sum / known
}

func dayStart(m Minute) Minute { return m - (m%minutesPerDay+minutesPerDay)%minutesPerDay }

func (s *Series) dayOf(m Minute) int {
	start := dayStart(m)
	for i := len(s.Days) - 1; i >= 0; i-- {
		if s.Days[i].Start == start {
			return i
		}
	}
	return -1
}

// at is the highest load of a minute, or NaN.
func (s *Series) at(m Minute) float64 {
	if m == s.Open.Minute && s.Open.Load >= 0 {
		return s.Open.Load
	}
	if i := s.dayOf(m); i >= 0 {
		return s.Days[i].at(m)
	}
	return math.NaN()
}

// set writes a minute into a Series whose Days are its own. Days go by their number and
// not by their age, so that a clock that is briefly wrong by a year costs one of them.
func (s *Series) set(m Minute, load float64) {
	i := s.dayOf(m)
	if i < 0 {
		s.Days = append(s.Days[max(0, len(s.Days)+1-keptDays):], Day{Start: dayStart(m), Step: 1, Top: lowestTop, Codes: make([]byte, minutesPerDay)})
		i = len(s.Days) - 1
	}
	old := s.Days[i]
	if old.Step == 1 && load <= old.Top {
		s.Days[i].Codes = slices.Clone(old.Codes)
		s.Days[i].Codes[m-old.Start] = old.encode(load)
		return
	}
	s.Days[i] = newDay(old.Start, 1, func(at Minute) float64 {
		if at == m {
			return load
		}
		return old.at(at)
	})
}

// Record returns the series with one more measurement. The series may be nil, and so may
// a load that cannot be trusted, which leaves a gap. lead is how far ahead it is predicted.
func (s *Series) Record(now time.Time, load *Load, replicas int32, lead time.Duration) *Series {
	next, m := &Series{}, MinuteOf(now)
	if s != nil {
		*next = *s
		next.Days = slices.Clone(s.Days)
	}
	if s != nil && m != s.Open.Minute {
		if s.Open.Load >= 0 {
			next.set(s.Open.Minute, s.Open.Load)
		}
		next.Score = s.Score.after(s.Open.Counts, horizon(lead), m == s.Open.Minute+1)
	}
	if s == nil || m != s.Open.Minute {
		next.Open = OpenMinute{Minute: m, Load: -1}
	}
	next.Open.Replicas = max(next.Open.Replicas, replicas)
	if load != nil {
		next.follow(*load)
	}
	return next
}

func (s *Series) follow(load Load) {
	// The same work takes fewer replicas once they are larger, or their target is higher.
	if load.Metric == s.Metric && load.Unit != s.Unit {
		for i := range s.Days {
			s.Days[i].Top *= s.Unit / load.Unit
		}
		s.Open.Load *= s.Unit / load.Unit
	}
	s.Metric, s.Unit, s.Open.Load = load.Metric, load.Unit, max(s.Open.Load, load.Replicas)
	switch {
	case load.Saturated && s.SaturatedSince == 0:
		s.SaturatedSince = s.Open.Minute
	case !load.Saturated && s.SaturatedSince != 0:
		// What shows once the pods can take it was there while they could not.
		for m := max(s.SaturatedSince, s.Open.Minute-longestSaturation); m < s.Open.Minute; m++ {
			if s.at(m) < load.Replicas {
				s.set(m, load.Replicas)
			}
		}
		s.SaturatedSince = 0
	}
}

// Span is how long the load has been recorded, gaps left out.
func (s *Series) Span() time.Duration {
	minutes := 0
	for _, d := range s.Days {
		minutes += (len(d.Codes) - bytes.Count(d.Codes, []byte{0})) * d.Step
	}
	return time.Duration(minutes) * time.Minute
}

// coarsened returns the series with at least so many minutes to a step, in the days before a minute.
func (s *Series) coarsened(step int, before Minute) *Series {
	tooFine := func(d Day) bool { return d.Step < step && d.Start+minutesPerDay <= before }
	if !slices.ContainsFunc(s.Days, tooFine) {
		return s
	}
	coarse := *s
	coarse.Days = slices.Clone(s.Days)
	for i, d := range s.Days {
		if tooFine(d) {
			coarse.Days[i] = newDay(d.Start, step, d.at)
		}
	}
	return &coarse
}

package predict

import (
	"math"
	"slices"
	"time"
)

// scoredDays of a fetched past are played through, which is most of what a Score remembers.
const scoredDays = 5

// Past is how far back a series reaches.
const Past = (keptDays - 1) * 24 * time.Hour

// Backfill returns a past made of the totals of the series' metric, such as the cores that all
// pods used, and scored as if it had been predicted. Give it to Merge.
func (s *Series) Backfill(totals map[Minute]float64, a Autoscaler, lead time.Duration, config Config) *Series {
	past, end := &Series{Metric: s.Metric, Unit: s.Unit, Open: OpenMinute{Load: -1}}, s.Open.Minute
	load := func(m Minute) float64 {
		if total, known := totals[m]; known && total >= 0 && m < end {
			return min(total/s.Unit, absurdLoad*float64(a.Max))
		}
		return math.NaN()
	}
	for start := dayStart(end) - (keptDays-1)*minutesPerDay; start < end; start += minutesPerDay {
		if day := newDay(start, 1, load); slices.Max(day.Codes) > 0 {
			past.Days = append(past.Days, day)
		}
	}
	// A default autoscaler follows a rise at once, and a fall after five minutes.
	const window = 5
	var proposals []int32
	for m := end - scoredDays*minutesPerDay; m < end; m++ {
		if math.IsNaN(load(m)) {
			past.Score.Recent = nil
			continue
		}
		proposal := a.Current
		if math.Abs(load(m)-float64(a.Current)) > a.Tolerance*float64(a.Current) {
			proposal = int32(min(math.Ceil(load(m)), float64(a.Max)))
		}
		proposals = append(proposals[max(0, len(proposals)-window):], proposal)
		a.Current = slices.Max(proposals)
		predicted := ScenariosAt(m.Time(), config).Estimate(past, a, lead).Replicas
		if predicted == a.Current {
			predicted = 0
		}
		past.Score = past.Score.after(Counts{a.Current, predicted}, horizon(lead), true)
	}
	return past
}

// Merge returns the series with its gaps filled from a past, and with the score that covers more time.
func (s *Series) Merge(past *Series) *Series {
	merged := *s
	merged.Filled, merged.Days = true, nil
	scale := 1.0
	if past.Metric == s.Metric {
		scale = past.Unit / s.Unit
	}
	for start := dayStart(s.Open.Minute) - (keptDays-1)*minutesPerDay; start <= s.Open.Minute; start += minutesPerDay {
		day := newDay(start, 1, func(m Minute) float64 {
			if own := s.at(m); !math.IsNaN(own) {
				return own
			}
			return past.at(m) * scale
		})
		if slices.Max(day.Codes) > 0 {
			merged.Days = append(merged.Days, day)
		}
	}
	if past.Score.Minutes > s.Score.Minutes {
		merged.Score = past.Score
		merged.Score.Recent = s.Score.Recent
	}
	return &merged
}

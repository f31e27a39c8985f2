package predict

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
)

const (
	// MaxSeries bounds a History.
	MaxSeries = 5000
	// The fineSeries largest workloads keep their past by the minute, and the others by coarseStep.
	fineSeries, coarseStep = 500, 5
	// forgetAfter is how long a series outlives its autoscaler, in minutes.
	forgetAfter = 7 * minutesPerDay

	// formatVersion rises only with a migration from the one before.
	formatVersion = 1
	maxExpanded   = 256 << 20
)

// History holds a Series for each hpa.Autoscaler.Key. Nothing modifies one that it is given.
type History map[string]*Series

// Next returns the series that a plan has recorded, and those of the rest that are worth keeping, within the bounds.
func (h History) Next(recorded History, now Minute) History {
	next := maps.Clone(recorded)
	for _, key := range h.largestFirst(func(key string) bool { return recorded[key] == nil }) {
		if len(next) < MaxSeries && now-h[key].Open.Minute < forgetAfter {
			next[key] = h[key]
		}
	}
	if len(next) > fineSeries {
		for _, key := range next.largestFirst(func(string) bool { return true })[fineSeries:] {
			next[key] = next[key].coarsened(coarseStep, now-longestHorizon-recentMinutes-anchorMinutes)
		}
	}
	return next
}

// largestFirst ranks by the replicas that a workload has usually had.
func (h History) largestFirst(wanted func(key string) bool) []string {
	var keys []string
	for key := range h {
		if wanted(key) {
			keys = append(keys, key)
		}
	}
	size := func(key string) float64 {
		s := h[key]
		return (s.Score.Used + float64(s.Open.Replicas)) / (s.Score.Minutes + 1)
	}
	slices.SortFunc(keys, func(a, b string) int { return cmp.Or(cmp.Compare(size(b), size(a)), cmp.Compare(a, b)) })
	return keys
}

type savedHistory struct {
	Version int     `json:"version"`
	Series  History `json:"series"`
}

// ErrNewer says that a later release saved the history.
var ErrNewer = errors.New("the load history was saved by a newer Tandem")

// Encode returns the history as versioned, compressed JSON. To stay within limit bytes it
// coarsens the past, that of the smallest workloads first, and says of how many it did.
func (h History) Encode(limit int) (data []byte, coarsened int, err error) {
	h, keys := maps.Clone(h), h.largestFirst(func(string) bool { return true })
	for _, cut := range []struct{ kept, step int }{{len(keys), 1}, {len(keys) / 4, 15}, {len(keys) / 32, 15}, {0, 15}, {0, 60}} {
		for _, key := range keys[cut.kept:] {
			h[key] = h[key].coarsened(cut.step, math.MaxInt64)
		}
		var buffer bytes.Buffer
		zip := gzip.NewWriter(&buffer)
		if err := errors.Join(json.NewEncoder(zip).Encode(savedHistory{formatVersion, h}), zip.Close()); err != nil {
			return nil, 0, err
		}
		if buffer.Len() <= limit {
			return buffer.Bytes(), len(keys) - cut.kept, nil
		}
	}
	return nil, 0, fmt.Errorf("the load history of %d workloads does not fit %d bytes", len(h), limit)
}

// Decode reads what Encode wrote.
func Decode(data []byte) (History, error) {
	var saved savedHistory
	zip, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(zip, maxExpanded))
	}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	switch {
	case saved.Version > formatVersion:
		return nil, fmt.Errorf("%w: its format is %d, and this one reads up to %d", ErrNewer, saved.Version, formatVersion)
	case err == nil && saved.Version < 1:
		err = errors.New("it has no format version")
	}
	for key, s := range saved.Series {
		if err == nil && !s.valid() {
			err = fmt.Errorf("the series of %q is malformed", key)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the load history is damaged: %w", err)
	}
	return saved.Series, nil
}

func (s *Series) valid() bool {
	return s != nil && len(s.Days) <= keptDays && (s.Unit > 0 || s.Metric == "") && !slices.ContainsFunc(s.Days, func(d Day) bool {
		return d.Step < 1 || d.Step > minutesPerDay || d.Step*len(d.Codes) != minutesPerDay || d.Start != dayStart(d.Start) || d.Top <= 0
	})
}

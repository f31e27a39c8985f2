package trace

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	// clippedClock is what a spreadsheet shows, and saves, of a time with a fraction of a second.
	clippedClock = regexp.MustCompile(`^\d\d?:\d\d[.,]\d+$`)
	headerUnit   = regexp.MustCompile(`(?i)(?:^|[^a-z])(ms|millis|milliseconds|s|secs?|seconds?|mins?|minutes?|h|hours?|days?)(?:$|[^a-z])`)
)

// timedRecords gives each row its time.
func (t *table) timedRecords(options Options) ([]record, error) {
	counted := func(r row) bool { return isNumber(r.cell(t.timeColumn)) || isDuration(r.cell(t.timeColumn)) }
	if counted(t.rows[len(t.rows)/2]) {
		return t.countedTimes(options.DecimalMark)
	}
	if options.DateOrder != "" {
		return t.datedTimes(options.DateOrder)
	}
	dayFirst, dayErr := t.datedTimes(DayFirst)
	if first := t.rows[0].cell(t.timeColumn); dotted.MatchString(first) && dayErr == nil {
		return dayFirst, nil
	}
	monthFirst, monthErr := t.datedTimes(MonthFirst)
	switch {
	case dayErr != nil && monthErr != nil && len(monthFirst) > len(dayFirst):
		return nil, monthErr
	case monthErr != nil:
		return dayFirst, dayErr
	case dayErr != nil:
		return monthFirst, nil
	}
	// Only the distances matter, so the order is open only if it changes one.
	for i, r := range dayFirst {
		if r.at.Sub(dayFirst[0].at) != monthFirst[i].at.Sub(monthFirst[0].at) {
			return nil, fmt.Errorf("line %d: %q may have its day or its month first, and no other date tells which; pass --trace-date-order=dmy or --trace-date-order=mdy",
				r.line, r.cell(t.timeColumn))
		}
	}
	return dayFirst, nil
}

func isDuration(cell string) bool {
	_, err := time.ParseDuration(cell)
	return err == nil
}

// datedTimes returns the records before an error along with it.
func (t *table) datedTimes(order DateOrder) ([]record, error) {
	records := make([]record, 0, len(t.rows))
	var first moment
	var days time.Duration
	for i, r := range t.rows {
		cell := strings.TrimSpace(r.cell(t.timeColumn) + " " + r.cell(t.clockColumn))
		m, ok := parseMoment(cell, order)
		if i == 0 {
			first = m
		}
		switch {
		case clippedClock.MatchString(cell):
			return records, fmt.Errorf("line %d: %q has lost its date and hour; format the column as yyyy-mm-dd hh:mm:ss.000 before saving", r.line, cell)
		case !ok || m.dateless != first.dateless:
			return records, fmt.Errorf("line %d: %q in %s is not a time like the others, such as 2024-03-01 12:00:00", r.line, shorten(cell), t.name(t.timeColumn))
		case m.zone != first.zone:
			return records, fmt.Errorf("line %d: the time zone changes from %q to %q; export the times in UTC or with offsets", r.line, first.zone, m.zone)
		}
		if m.dateless && i > 0 && records[i-1].at.Sub(m.at.Add(days)) > day/2 {
			days += day // Midnight has passed.
		}
		records = append(records, record{row: r, at: m.at.Add(days)})
	}
	return records, nil
}

// countedTimes reads durations, and numbers since some epoch.
func (t *table) countedTimes(given DecimalMark) ([]record, error) {
	mark, err := t.markOf(t.timeColumn, given)
	if err != nil {
		return nil, err
	}
	counts, spelled := make([]float64, len(t.rows)), make([]bool, len(t.rows))
	for i, r := range t.rows {
		cell := r.cell(t.timeColumn)
		if elapsed, err := time.ParseDuration(strings.Replace(strings.ReplaceAll(cell, " ", ""), "min", "m", 1)); err == nil {
			counts[i], spelled[i] = elapsed.Seconds(), true
			continue
		}
		count, unit, ok := parseNumber(cell, mark)
		if !ok || unit != "" {
			return nil, fmt.Errorf("line %d: %q in %s is neither a number nor a duration such as 90s", r.line, shorten(cell), t.name(t.timeColumn))
		}
		counts[i] = count
	}
	unit := t.unitOf(counts)
	for i := range counts {
		if !spelled[i] {
			counts[i] *= unit.Seconds()
		}
	}
	records, start := make([]record, len(t.rows)), slices.Min(counts)
	first := time.Unix(int64(math.Round(min(max(start, 0), 1e12))), 0)
	if unit == day {
		first = first.Add(-25569 * day) // A spreadsheet's days count from the end of 1899.
	}
	for i, r := range t.rows {
		// Milliseconds are all that a float keeps of a spreadsheet's days.
		elapsed := math.Round(min(counts[i]-start, 2*MaxDuration.Seconds()) * 1000)
		if math.IsNaN(elapsed) {
			return nil, fmt.Errorf("line %d: the time %q is too large", r.line, shorten(r.cell(t.timeColumn)))
		}
		records[i] = record{row: r, at: first.Add(time.Duration(elapsed) * time.Millisecond)}
	}
	return records, nil
}

// unitOf tells Unix times by their size, and otherwise goes by the header.
func (t *table) unitOf(counts []float64) time.Duration {
	least, most := slices.Min(counts), slices.Max(counts)
	switch {
	case least >= 1e17:
		return time.Nanosecond
	case least >= 1e14:
		return time.Microsecond
	case least >= 1e11:
		return time.Millisecond
	}
	if named := headerUnit.FindStringSubmatch(t.header.cell(t.timeColumn)); named != nil {
		switch unit := strings.ToLower(named[1]); {
		case unit == "ms" || strings.HasPrefix(unit, "mil"):
			return time.Millisecond
		case unit[0] == 'm':
			return time.Minute
		case unit[0] == 'h':
			return time.Hour
		case unit[0] == 'd':
			return day
		}
		return time.Second
	}
	// A spreadsheet counts days since 1900; these are the years 2000 to 2099.
	if fractional := slices.ContainsFunc(counts, func(c float64) bool { return c != math.Trunc(c) }); fractional && least >= 36526 && most < 73051 && most-least <= 31 {
		return day
	}
	return time.Second
}

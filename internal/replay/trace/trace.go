// Package trace reads a load over time from a CSV file, as spreadsheets and
// dashboards export it, or from Prometheus's JSON. Where a file can be read in two ways, it says why and
// names the option that settles it.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"time"
)

// MaxDuration is the longest trace.
const MaxDuration = 31 * 24 * time.Hour

var startsAsJSON = regexp.MustCompile(`^(\{\s*["}]|\[\s*[{\]])`)

// Kind says what a row is.
type Kind string

// The kinds of trace. The zero value lets the file decide.
const (
	// Values has the load at a time in each row.
	Values Kind = "values"
	// Events has one event in each row; the load is their rate.
	Events Kind = "events"
)

// DateOrder settles a date such as 01/02/2024.
type DateOrder string

// The date orders. The zero value lets the file decide.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

// DecimalMark settles a number such as 1,234.
type DecimalMark string

// The decimal marks. The zero value lets the file decide.
const (
	Point DecimalMark = "point"
	Comma DecimalMark = "comma"
)

// Options settle what a file leaves open. Each comment names the flag, as errors do.
type Options struct {
	// Kind is --trace-kind.
	Kind Kind
	// TimeColumn and Column are --trace-time-column and --trace-column: a
	// header, or a number from 1. Events are weighed by Column, if it is set.
	TimeColumn, Column string
	// DateOrder is --trace-date-order.
	DateOrder DateOrder
	// DecimalMark is --trace-decimal.
	DecimalMark DecimalMark
	// Window is --trace-window: events are counted over spans this long.
	Window time.Duration
}

// DefaultOptions leave everything to the file.
func DefaultOptions() Options { return Options{Window: 30 * time.Second} }

// Validate checks the options that take one of a few words.
func (o Options) Validate() error {
	switch {
	case !slices.Contains([]Kind{"", Values, Events}, o.Kind):
		return fmt.Errorf("--trace-kind is %q; it takes values or events", o.Kind)
	case !slices.Contains([]DateOrder{"", DayFirst, MonthFirst}, o.DateOrder):
		return fmt.Errorf("--trace-date-order is %q; it takes dmy or mdy", o.DateOrder)
	case !slices.Contains([]DecimalMark{"", Point, Comma}, o.DecimalMark):
		return fmt.Errorf("--trace-decimal is %q; it takes point or comma", o.DecimalMark)
	case o.Window < time.Second:
		return fmt.Errorf("--trace-window is %s; it must be at least 1s", o.Window)
	}
	return nil
}

// Trace is a load that holds each sample's value until the next.
type Trace struct {
	// Samples are in order, and the first is at zero.
	Samples  []Sample
	Duration time.Duration
	// Start is zero unless the file has dates.
	Start time.Time
	// Reading says how the file was understood, for its user to check.
	Reading string
}

// Sample is the load from one moment on.
type Sample struct {
	At   time.Duration
	Load float64
}

// At is the load at a time. Before the start it is the first sample's.
func (t *Trace) At(at time.Duration) float64 {
	after := sort.Search(len(t.Samples), func(i int) bool { return t.Samples[i].At > at })
	return t.Samples[max(after-1, 0)].Load
}

// record is one data row.
type record struct {
	row
	at time.Time
	// load is negative if the row has none.
	load float64
}

// Read parses a whole trace.
func Read(r io.Reader, options Options) (*Trace, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	if trimmed := strings.TrimSpace(text); startsAsJSON.MatchString(trimmed) {
		if options.Kind == Events {
			return nil, errors.New("a range query holds values, so --trace-kind=events does not apply")
		}
		return readRange(trimmed, options.Column)
	}
	t, err := readTable(text, options.TimeColumn)
	if err != nil {
		return nil, err
	}
	records, err := t.timedRecords(options)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(records, func(a, b record) int { return a.at.Compare(b.at) })
	first, last := records[0], records[len(records)-1]
	if length := last.at.Sub(first.at); length > MaxDuration {
		return nil, fmt.Errorf("lines %d and %d are over 31 days apart, which is the limit for a trace", first.line, last.line)
	} else if length == 0 {
		return nil, errors.New("a trace needs rows at two different times")
	}
	kind, column, err := t.chooseLoad(records, options)
	if err != nil {
		return nil, err
	}
	if err := t.fillLoads(records, column, options.DecimalMark); err != nil {
		return nil, err
	}
	if kind == Events {
		return t.rateOf(records, column, options.Window), nil
	}
	return t.seriesOf(records, column)
}

// chooseLoad finds what the rows are and the column of their load, which is noColumn if they only count.
func (t *table) chooseLoad(records []record, options Options) (Kind, int, error) {
	candidates := t.numberColumns()
	if options.Column != "" {
		column, err := t.column(options.Column, "--trace-column")
		if err != nil {
			return "", 0, err
		}
		if options.Kind == Events {
			return Events, column, nil
		}
		candidates = []int{column}
	}
	log := options.Kind == "" && looksLikeLog(records)
	switch {
	case options.Kind == Events, log && len(candidates) != 1:
		return Events, noColumn, nil
	case len(candidates) == 0:
		return "", 0, fmt.Errorf("no column but the time holds numbers (line %d is %q); to count the rows, pass --trace-kind=events", records[0].line, records[0].excerpt())
	case log:
		return "", 0, fmt.Errorf("the times are as uneven as a log's, so %s may be the load or a detail of each event; pass --trace-kind=values or --trace-kind=events", t.name(candidates[0]))
	case len(candidates) > 1:
		return "", 0, fmt.Errorf("%s could each be the load; name one with --trace-column, or count the rows with --trace-kind=events", t.names(candidates))
	}
	return Values, candidates[0], nil
}

// looksLikeLog tells arrivals from samples, which come at a steady pace or, when written by hand, are few and round.
func looksLikeLog(records []record) bool {
	const fewRows = 50
	gaps, round := make([]time.Duration, len(records)-1), true
	for i := range gaps {
		gaps[i] = records[i+1].at.Sub(records[i].at)
		round = round && gaps[i]%time.Second == 0
	}
	slices.Sort(gaps)
	usual, steady := gaps[len(gaps)/2], 0
	for _, gap := range gaps {
		if usual > 0 && (gap-usual).Abs() <= usual/10 {
			steady++
		}
	}
	return 3*steady < 2*len(gaps) && (!round || len(records) > fewRows)
}

func (t *table) seriesOf(records []record, column int) (*Trace, error) {
	rows := len(records)
	records = slices.DeleteFunc(records, func(r record) bool { return r.load < 0 })
	trace := &Trace{}
	for i, r := range records {
		trace.Start = dated(records[0].at)
		if i > 0 && r.at.Equal(records[i-1].at) {
			if r.load != records[i-1].load {
				return nil, fmt.Errorf("lines %d and %d give different loads for the same time; export one series, with seconds and in UTC, or pass --trace-kind=events",
					records[i-1].line, r.line)
			}
			continue
		}
		trace.Samples = append(trace.Samples, Sample{At: r.at.Sub(records[0].at), Load: r.load})
	}
	if len(trace.Samples) < 2 {
		return nil, fmt.Errorf("%s has fewer than two values", t.name(column))
	}
	trace.Duration = trace.Samples[len(trace.Samples)-1].At
	trace.Reading = fmt.Sprintf("%d values of %s over %s, peaking at %.6g", len(trace.Samples), t.name(column), trace.Duration.Round(time.Second), trace.peak())
	if empty := rows - len(records); empty > 0 {
		trace.Reading += fmt.Sprintf("; rows without a value, which keep the one before: %d", empty)
	}
	return trace, nil
}

// rateOf counts events by window. The last window takes the remainder, since a sliver would be all noise.
func (t *table) rateOf(records []record, column int, window time.Duration) *Trace {
	start := records[0].at
	trace := &Trace{Start: dated(start), Duration: records[len(records)-1].at.Sub(start)}
	trace.Samples = make([]Sample, max(1, int(trace.Duration/window)))
	last := len(trace.Samples) - 1
	for _, r := range records {
		trace.Samples[min(int(r.at.Sub(start)/window), last)].Load += max(r.load, 0)
	}
	for i := range trace.Samples {
		sample, length := &trace.Samples[i], window
		if sample.At = time.Duration(i) * window; i == last {
			length = max(trace.Duration-sample.At, time.Second)
		}
		sample.Load /= length.Seconds()
	}
	what := "events"
	if column != noColumn {
		what = t.name(column)
	}
	trace.Reading = fmt.Sprintf("%d events over %s, as %s a second, peaking at %.6g", len(records), trace.Duration.Round(time.Second), what, trace.peak())
	return trace
}

// dated is zero for a time that only counts from the start of its file or its day.
func dated(t time.Time) time.Time {
	if t.Year() < 2001 || t.Year() > 2200 {
		return time.Time{}
	}
	return t.UTC()
}

func (t *Trace) peak() float64 {
	return slices.MaxFunc(t.Samples, func(a, b Sample) int { return cmp.Compare(a.Load, b.Load) }).Load
}

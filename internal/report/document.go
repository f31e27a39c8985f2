package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/tandem/tandem/internal/words"
)

// document is a report in words. Its fields are exported for html/template.
type document struct {
	Title  string
	Answer string
	Tone   tone
	// Context is the line under the answer: what was looked at, and when.
	Context  string
	Sections []section
	// Figures is nil for a report without pictures. Only HTML pays for them.
	Figures func() figures
}

// tone is how a reader should take a statement.
type tone string

const (
	tonePlain  tone = ""
	toneGood   tone = "good"
	toneAction tone = "action"
	toneWarn   tone = "warn"
	toneBad    tone = "bad"
)

// section is a table or a list of entries, the most important first, and notes.
type section struct {
	Title   string
	Columns []column
	Rows    []row
	Entries []entry
	// Omitted says what a limit left out.
	Omitted string
	Notes   []string
	// Whole sections are the point of their report, so only Markdown cuts them.
	Whole bool
}

type column struct {
	Title   string
	Numeric bool
}

type row struct {
	Cells []string
	// Aside goes under the last cell.
	Aside string
}

type entry struct {
	Badge   string
	Tone    tone
	Head    string
	Details []detail
}

type detail struct {
	Label  string
	Text   string
	Remedy string
}

func textColumn(title string) column { return column{Title: title} }
func number(title string) column     { return column{Title: title, Numeric: true} }

func (s *section) addRow(cells ...string) { s.Rows = append(s.Rows, row{Cells: cells}) }

func (s *section) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (s section) isEmpty() bool { return len(s.Rows)+len(s.Entries)+len(s.Notes) == 0 }

// limits bounds the length of each section.
type limits struct {
	rows, entries, details int
	// cutWhole applies the limits to Whole sections too.
	cutWhole bool
	// hint tells how to see the rest.
	hint string
}

func noLimits() limits { return limits{rows: math.MaxInt, entries: math.MaxInt, details: math.MaxInt} }

// within returns the document cut to the limits.
func (d document) within(l limits) document {
	d.Sections = slices.Clone(d.Sections)
	for i, s := range d.Sections {
		if !s.Whole || l.cutWhole {
			d.Sections[i] = s.within(l)
		}
	}
	return d
}

func (s section) within(l limits) section {
	if left := max(len(s.Rows)-l.rows, len(s.Entries)-l.entries); left > 0 {
		s.Omitted = fmt.Sprintf("… and %s more; %s", words.Whole(left), l.hint)
	}
	s.Rows = s.Rows[:min(len(s.Rows), l.rows)]
	s.Entries = slices.Clone(s.Entries[:min(len(s.Entries), l.entries)])
	for i, e := range s.Entries {
		if left := len(e.Details) - l.details; left > 0 {
			rest := detail{Text: fmt.Sprintf("… and %s more; %s", words.Whole(left), l.hint)}
			s.Entries[i].Details = append(e.Details[:l.details:l.details], rest)
		}
	}
	return s
}

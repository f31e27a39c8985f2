package trace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tandem/tandem/internal/words"
)

const noColumn = -1

var (
	timeHeader   = regexp.MustCompile(`(?i)time|date|epoch|elapsed|offset|^#? ?(t|ts|at|s|ms|secs?|seconds?|mins?|minutes?|hours?)( ?[(\[].*)?$`)
	serialHeader = regexp.MustCompile(`(?i)^(|#|id|row|index|no\.?|unnamed: 0)$`)
	summaryRow   = regexp.MustCompile(`(?i)^(grand )?(total|sum|mean|average|avg|min|max|count|source|note|exported|generated|end)|^\(?\d+ rows?`)
)

// table is the header and the data rows of a file.
type table struct {
	// header has no cells if the file has none.
	header    row
	rows      []row
	separator rune
	// timeColumn has the time, or its date if clockColumn is set.
	timeColumn, clockColumn int
}

func readTable(text string, timeColumn string) (*table, error) {
	rows, separator, err := readRows(text)
	if err != nil {
		return nil, err
	}
	typical, found := typicalRow(rows)
	if !found {
		return nil, cmp.Or(checkDecoded(rows), errors.New("no row holds a time; a trace is a CSV of time and value, or of one event a row"))
	}
	t := &table{separator: separator, clockColumn: noColumn}
	t.split(rows, typical)
	if err := t.findTime(typical, timeColumn); err != nil {
		return nil, err
	}
	t.dropDecoration()
	if len(t.rows) == 0 {
		return nil, errors.New("the trace has no rows of data")
	}
	return t, cmp.Or(checkDecoded(t.rows), t.checkWidths())
}

// typicalRow is one from the middle, clear of titles and totals.
func typicalRow(rows []row) (row, bool) {
	var candidates []row
	for i := 0; i < len(rows); i += 1 + len(rows)/sniffedLines {
		if slices.ContainsFunc(rows[i].cells, isTime) || isNumber(rows[i].cell(0)) || isNumber(rows[i].cell(1)) {
			candidates = append(candidates, rows[i])
		}
	}
	if len(candidates) == 0 {
		return row{}, false
	}
	return candidates[len(candidates)/2], true
}

// split takes for the header the row of words that comes last before the first row of data.
func (t *table) split(rows []row, typical row) {
	key, fits := slices.IndexFunc(typical.cells, isTime), isTime
	if key < 0 {
		key, fits = slices.IndexFunc(typical.cells, isNumber), func(cell string) bool { return isNumber(cell) || isTime(cell) }
	}
	width := min(2, len(typical.cells))
	for i, r := range rows {
		switch {
		case fits(r.cell(key)):
			// A lone row that fits may be a title, such as the date of the export.
			if t.rows == nil && len(r.cells) >= width {
				t.rows = rows[i:]
			}
			if len(t.header.cells) > 0 && len(r.cells) >= width || i+1 < len(rows) && fits(rows[i+1].cell(key)) {
				return
			}
		case len(r.cells) >= width && !isRule(r) && !slices.ContainsFunc(r.cells, isTime) &&
			(timeHeader.MatchString(r.cell(key)) || !slices.ContainsFunc(r.cells, isNumber)):
			t.header, t.rows = r, rows[i+1:]
		}
	}
}

func isRule(r row) bool { return strings.Trim(strings.Join(r.cells, ""), "-=:+") == "" }

func (t *table) findTime(typical row, named string) (err error) {
	var dated []int
	for i, cell := range typical.cells {
		if isTime(cell) && (!isNumber(cell) || timeHeader.MatchString(t.header.cell(i))) {
			dated = append(dated, i)
		}
	}
	if len(dated) == 2 && !hasClock(typical.cell(dated[0])) && isClockOnly(typical.cell(dated[1])) {
		t.timeColumn, t.clockColumn = dated[0], dated[1]
		return nil
	}
	if named != "" {
		t.timeColumn, err = t.column(named, "--trace-time-column")
		return err
	}
	if len(dated) > 1 {
		return fmt.Errorf("%s could each be the time; name one with --trace-time-column", t.names(dated))
	}
	t.timeColumn = slices.IndexFunc(t.header.cells, timeHeader.MatchString)
	if len(dated) == 1 {
		t.timeColumn = dated[0]
	} else if t.timeColumn == noColumn {
		t.timeColumn = max(0, slices.IndexFunc(typical.cells, func(cell string) bool { return cell != "" }))
	}
	return nil
}

// dropDecoration removes comments, rules, repeated headers, and totals and notes at the end.
func (t *table) dropDecoration() {
	t.rows = slices.DeleteFunc(t.rows, func(r row) bool {
		return strings.HasPrefix(r.cell(0), "#") || slices.Equal(r.cells, t.header.cells) || isRule(r)
	})
	for len(t.rows) > 0 {
		last := t.rows[len(t.rows)-1]
		if hasDigit(last.cell(t.timeColumn)) && !summaryRow.MatchString(last.cell(t.timeColumn)) {
			return
		}
		t.rows = t.rows[:len(t.rows)-1]
	}
}

// checkWidths catches a separator inside a value, which would shift the columns.
func (t *table) checkWidths() error {
	width := len(t.header.cells)
	if width == 0 {
		width = len(t.rows[0].cells)
	}
	for _, r := range t.rows {
		if len(r.cells) > width && isNumber(r.cells[len(r.cells)-1]) {
			return fmt.Errorf("line %d has %d columns where %d are expected; a value that holds a %q must be in quotes", r.line, len(r.cells), width, t.separator)
		}
	}
	return nil
}

// otherColumns are those that hold something, apart from the time and a row number.
func (t *table) otherColumns() []int {
	filled := map[int]bool{}
	for _, r := range t.rows {
		for i, cell := range r.cells {
			if cell != "" && i != t.timeColumn && i != t.clockColumn && !filled[i] {
				filled[i] = true
			}
		}
	}
	if t.timeColumn > 0 && len(t.header.cells) > 0 && serialHeader.MatchString(t.header.cell(0)) {
		delete(filled, 0)
	}
	return slices.Sorted(maps.Keys(filled))
}

// numberColumns are those in which most filled cells are numbers, so that one bad cell is an error and not a reason to ignore its column.
func (t *table) numberColumns() []int {
	return slices.DeleteFunc(t.otherColumns(), func(column int) bool {
		balance, seen := 0, 0
		for _, r := range t.rows {
			if cell := r.cell(column); isAbsent(cell) {
				continue
			} else if isNumber(cell) {
				balance += 2
			}
			if seen++; seen == sniffedLines {
				break
			}
		}
		return seen == 0 || balance < seen
	})
}

// column resolves a header or a number from 1.
func (t *table) column(name, flag string) (int, error) {
	if at := slices.IndexFunc(t.header.cells, func(cell string) bool { return strings.EqualFold(cell, name) }); at >= 0 {
		return at, nil
	}
	if number, err := strconv.Atoi(name); err == nil && number >= 1 && slices.ContainsFunc(t.rows, func(r row) bool { return number <= len(r.cells) }) {
		return number - 1, nil
	}
	if slices.ContainsFunc(t.header.cells, words.Damaged) {
		return 0, fmt.Errorf("%s is %q, and part of the header %w", flag, name, words.ErrNotUTF8)
	}
	return 0, fmt.Errorf("%s is %q, which is neither a column's number nor in the header %q", flag, name, t.header.excerpt())
}

func (t *table) name(column int) string {
	if header := t.header.cell(column); header != "" {
		return fmt.Sprintf("column %q", shorten(header))
	}
	return fmt.Sprintf("column %d", column+1)
}

func (t *table) names(columns []int) string {
	const most = 5
	var names []string
	for _, column := range columns[:min(len(columns), most)] {
		names = append(names, t.name(column))
	}
	if len(columns) > most {
		names = append(names, fmt.Sprintf("%d more", len(columns)-most))
	}
	return strings.Join(names, " and ")
}

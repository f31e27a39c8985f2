package report

import (
	"bytes"
	"strings"

	"github.com/rivo/uniseg"
)

// style is the parameter of an ANSI "select graphic rendition" sequence.
type style string

const (
	unstyled style = ""
	bold     style = "1"
	dim      style = "2"
	cyan     style = "36"
)

const (
	// narrowestWrap is the least room in which wrapping still helps.
	narrowestWrap = 24
	// crampedIndent starts a last cell that gets a line of its own, for lack of that room.
	crampedIndent = 6
	// widestColumn keeps one long name from pushing every other row aside.
	widestColumn = 60
	columnGap    = "  "
)

func (t tone) style() style {
	switch t {
	case toneGood:
		return "1;32"
	case toneAction:
		return "1;36"
	case toneWarn:
		return "1;33"
	case toneBad:
		return "1;31"
	}
	return bold
}

type textWriter struct {
	bytes.Buffer
	color bool
	width int
}

func renderText(doc document, options Options) []byte {
	if !options.All {
		doc = doc.within(limits{rows: 10, entries: fewCases + 2, details: 6, hint: "--all shows them"})
	}
	w := &textWriter{color: options.Color, width: options.Width}
	w.line("", 0, doc.Answer, doc.Tone.style())
	w.line("", 0, doc.Context, dim)
	for _, s := range doc.Sections {
		w.section(s)
	}
	return w.Bytes()
}

func (w *textWriter) section(s section) {
	w.WriteByte('\n')
	w.line("", 0, s.Title, bold)
	if len(s.Rows) > 0 {
		w.table(s.Columns, s.Rows)
	}
	for _, e := range s.Entries {
		w.entry(e)
	}
	if s.Omitted != "" {
		w.line("  ", 2, s.Omitted, dim)
	}
	for _, note := range s.Notes {
		w.line("  ", 2, note, dim)
	}
}

func (w *textWriter) entry(e entry) {
	badge := shown(e.Badge)
	w.line("  "+w.styled(badge, e.Tone.style())+columnGap, 2+uniseg.StringWidth(badge)+len(columnGap), e.Head, unstyled)
	for _, d := range e.Details {
		text := d.Text
		if d.Label != "" {
			text = strings.TrimSuffix(d.Label+": "+text, ": ")
		}
		w.line("    - ", 6, text, unstyled)
		if d.Remedy != "" {
			w.line("      "+w.styled("fix: ", cyan), 11, d.Remedy, unstyled)
		}
	}
}

// table aligns the columns. A last column of words wraps in its own space.
func (w *textWriter) table(columns []column, rows []row) {
	header := row{Cells: each(columns, func(c column) string { return strings.ToUpper(c.Title) })}
	widths := make([]int, len(columns))
	for _, r := range append([]row{header}, rows...) {
		for i, cell := range r.Cells {
			widths[i] = max(widths[i], min(uniseg.StringWidth(shown(cell)), widestColumn))
		}
	}
	fixed := widths
	if !columns[len(columns)-1].Numeric {
		fixed = widths[:len(widths)-1]
	}
	if w.width > 0 && sum(fixed, func(width int) int { return len(columnGap) + width }) > w.width {
		w.stacked(columns, rows)
		return
	}
	w.row(columns, widths, header, dim)
	for _, r := range rows {
		w.row(columns, widths, r, unstyled)
	}
}

// stacked writes a table that is too wide for the terminal, each row as a line and its named values below.
func (w *textWriter) stacked(columns []column, rows []row) {
	for _, r := range rows {
		var values []string
		for i, cell := range r.Cells[1:] {
			if cell != "" {
				values = append(values, columns[i+1].Title+": "+cell)
			}
		}
		w.line("  ", 2, r.Cells[0], unstyled)
		w.line("    ", 4, strings.Join(values, "; "), unstyled)
		if r.Aside != "" {
			w.line("    ", 4, r.Aside, dim)
		}
	}
}

func (w *textWriter) row(columns []column, widths []int, r row, s style) {
	lead, last := "  ", len(columns)-1
	for i, cell := range r.Cells[:last] {
		lead += pad(shown(cell), widths[i], columns[i].Numeric) + columnGap
	}
	cell, indent := shown(r.Cells[last]), uniseg.StringWidth(lead)
	room := w.width - indent
	cramped := w.width > 0 && room < narrowestWrap
	if cramped {
		indent = crampedIndent
	}
	switch {
	case columns[last].Numeric || cell == "":
		w.WriteString(w.styled(strings.TrimRight(lead+pad(cell, widths[last], true), " "), s) + "\n")
	case cramped && uniseg.StringWidth(cell) > room:
		w.WriteString(w.styled(strings.TrimRight(lead, " "), s) + "\n")
		w.line(strings.Repeat(" ", indent), indent, r.Cells[last], s)
	default:
		w.line(w.styled(lead, s), indent, r.Cells[last], s)
	}
	if r.Aside != "" {
		w.line(strings.Repeat(" ", indent), indent, r.Aside, dim)
	}
}

func pad(text string, width int, right bool) string {
	padding := strings.Repeat(" ", max(0, width-uniseg.StringWidth(text)))
	if right {
		return padding + text
	}
	return text + padding
}

// line writes lead, which is indent columns wide and ready to print, and then
// text, wrapped under itself.
func (w *textWriter) line(lead string, indent int, text string, s style) {
	for _, part := range wrap(shown(text), w.width-indent) {
		w.WriteString(lead + w.styled(part, s) + "\n")
		lead = strings.Repeat(" ", indent)
	}
}

func wrap(text string, width int) []string {
	if width < narrowestWrap {
		return []string{text}
	}
	var lines []string
	start, used, at := 0, 0, 0
	for word := range strings.SplitAfterSeq(text, " ") {
		if used > 0 && used+uniseg.StringWidth(strings.TrimSuffix(word, " ")) > width {
			lines = append(lines, strings.TrimRight(text[start:at], " "))
			start, used = at, 0
		}
		used += uniseg.StringWidth(word)
		at += len(word)
	}
	return append(lines, text[start:])
}

func (w *textWriter) styled(text string, s style) string {
	if !w.color || s == unstyled {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

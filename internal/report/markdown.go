package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

// commentLimit is the size of GitHub's largest comment, less room for a bot's own heading.
const commentLimit = 65536 - 2000

func renderMarkdown(doc document, all bool) []byte {
	l := limits{rows: 25, entries: 25, details: 10, hint: "the other formats have them"}
	if all {
		l.rows, l.entries, l.details = 1000, 1000, 1000
	}
	out := markdownOf(doc.within(l))
	for l.cutWhole = true; len(out) > commentLimit && l.rows > 1; out = markdownOf(doc.within(l)) {
		l.rows, l.entries, l.details = l.rows/2, l.entries/2, max(l.details/2, 1)
	}
	if len(out) > commentLimit {
		const cut = "\n… cut here to fit a comment.\n"
		out = append(out[:bytes.LastIndexByte(out[:commentLimit-len(cut)], '\n')+1], cut...)
	}
	return out
}

func markdownOf(doc document) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "## %s\n\n**%s**\n\n%s\n", doc.Title, markdownText(doc.Answer), markdownText(doc.Context))
	for _, s := range doc.Sections {
		fmt.Fprintf(&out, "\n### %s\n", markdownText(s.Title))
		if len(s.Rows)+len(s.Entries) > 0 {
			out.WriteByte('\n')
		}
		if len(s.Rows) > 0 {
			markdownTable(&out, s)
		}
		for _, e := range s.Entries {
			markdownEntry(&out, e)
		}
		if s.Omitted != "" {
			fmt.Fprintf(&out, "\n%s\n", s.Omitted)
		}
		for _, note := range s.Notes {
			fmt.Fprintf(&out, "\n%s\n", markdownText(note))
		}
	}
	return out.Bytes()
}

func markdownTable(out *bytes.Buffer, s section) {
	line := func(cells []string) { fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | ")) }
	line(each(s.Columns, func(c column) string { return markdownInline(c.Title) }))
	line(each(s.Columns, func(c column) string {
		if c.Numeric {
			return "--:"
		}
		return "---"
	}))
	for _, r := range s.Rows {
		cells := each(r.Cells, markdownInline)
		if r.Aside != "" {
			cells[len(cells)-1] += "<br>" + markdownInline(r.Aside)
		}
		line(cells)
	}
}

func markdownEntry(out *bytes.Buffer, e entry) {
	fmt.Fprintf(out, "- **%s** %s\n", markdownInline(e.Badge), markdownInline(e.Head))
	for _, d := range e.Details {
		out.WriteString("  - ")
		if d.Label != "" {
			fmt.Fprintf(out, "**%s:** ", markdownInline(d.Label))
		}
		out.WriteString(markdownText(d.Text))
		if d.Remedy != "" {
			out.WriteString("<br>Fix: " + markdownInline(d.Remedy))
		}
		out.WriteByte('\n')
	}
}

var (
	// autolink matches what GitHub makes a mention, reference, link or emoji of,
	// whatever the backslashes. Only a code span stops that.
	autolink = regexp.MustCompile(`(?i)[\w./:+%=?&-]*(?:[@#]\w|\bgh-\d|://|www\.|:[a-z+-][\w+-]*:)(?:[\w./:@#+%=?&-]*[\w/:])?`)
	markup   = regexp.MustCompile("[\\\\`*_\\[\\]<>|~&$#]")
	// blockMarker matches the start of a list or a rule.
	blockMarker = regexp.MustCompile(`^(\d*)([-+=]|[.)](?: |$))`)
)

// markdownInline escapes text for the middle of a line or a table's cell.
func markdownInline(text string) string {
	text = strings.TrimSpace(shown(text))
	var out strings.Builder
	done := 0
	for _, at := range autolink.FindAllStringIndex(text, -1) {
		if at[0] == done && done > 0 {
			// Two code spans side by side would read as one with a longer fence.
			out.WriteByte(' ')
		}
		out.WriteString(markup.ReplaceAllString(text[done:at[0]], `\$0`) + "`" + text[at[0]:at[1]] + "`")
		done = at[1]
	}
	return out.String() + markup.ReplaceAllString(text[done:], `\$0`)
}

// markdownText escapes text for the start of a line.
func markdownText(text string) string {
	return blockMarker.ReplaceAllString(markdownInline(text), `$1\$2`)
}

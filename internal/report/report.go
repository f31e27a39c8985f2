// Package report writes Tandem's reports as text, Markdown, HTML, JSON or YAML.
//
// Each report is first worded as a document, which knows nothing of formats and
// holds the input's text as it came. Each format then escapes all that it prints.
package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/tandem/tandem/internal/plan"
)

// Format is a value of --output.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	YAML     Format = "yaml"
	Markdown Format = "markdown"
	HTML     Format = "html"
)

// Formats lists every Format.
func Formats() []Format { return []Format{Text, JSON, YAML, Markdown, HTML} }

// ParseFormat reads a Format's name.
func ParseFormat(name string) (Format, error) {
	if !slices.Contains(Formats(), Format(name)) {
		return "", fmt.Errorf("the formats are %s", list(Formats()))
	}
	return Format(name), nil
}

// Options says how to write a report.
type Options struct {
	Format Format
	// Color and Width apply to Text. A zero Width wraps nothing.
	Color bool
	Width int
	// All lifts the limits on rows and the merging of reasons that differ in
	// their amounts. Markdown still keeps within the size of a comment.
	All bool
	// Grouped applies to JSON and YAML: see the function. The other formats always group.
	Grouped bool
}

// Report is any of Tandem's reports.
type Report interface {
	*plan.Plan | *plan.SavingsReport | *plan.DiffReport | *plan.CapacityReport | *plan.ReplayReport | *plan.Explanation | *plan.LiveReport
}

// Write writes a report.
func Write[R Report](w io.Writer, report R, options Options) error {
	var out []byte
	var err error
	if options.Grouped && (options.Format == JSON || options.Format == YAML) {
		report = Grouped(report, options.All)
	}
	switch options.Format {
	case JSON:
		out, err = encodeJSON(report)
	case YAML:
		out, err = encodeYAML(report)
	case Markdown:
		out = renderMarkdown(describe(report, options.All), options.All)
	case HTML:
		out, err = renderHTML(describe(report, options.All), options.All)
	case Text:
		out = renderText(describe(report, options.All), options)
	default:
		err = fmt.Errorf("unknown format %q", options.Format)
	}
	if err != nil {
		return err
	}
	_, err = w.Write(out)
	return err
}

func describe[R Report](report R, exact bool) document {
	var doc document
	switch r := any(report).(type) {
	case *plan.Plan:
		doc = describePlan(r, exact)
	case *plan.SavingsReport:
		doc = describeSavings(r, exact)
	case *plan.DiffReport:
		doc = describeDiff(r, exact)
	case *plan.CapacityReport:
		doc = describeCapacity(r, exact)
	case *plan.ReplayReport:
		doc = describeReplay(r, exact)
	case *plan.LiveReport:
		doc = describeLive(r, exact)
	case *plan.Explanation:
		doc = describeExplanation(r)
	}
	doc.Sections = slices.DeleteFunc(doc.Sections, section.isEmpty)
	return doc
}

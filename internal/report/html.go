package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

// figures are the pictures of a report.
type figures struct {
	// Summary comes before the sections, and Costs after them.
	Summary, Costs *costFigure
	Fill           *nodesFigure
	Charts         []chart
}

// page is what the template is given.
type page struct {
	Doc     document
	Figures figures
	Style   template.CSS
}

// renderHTML writes one file without scripts, whose own policy forbids it to load anything.
func renderHTML(doc document, all bool) ([]byte, error) {
	l := limits{rows: 100, entries: 50, details: 20, hint: "--all shows them"}
	if all {
		l = noLimits()
	}
	p := page{Doc: doc.within(l), Style: template.CSS(pageStyle)}
	if doc.Figures != nil {
		p.Figures = doc.Figures()
	}
	t, err := template.New("page").Funcs(template.FuncMap{"shown": shown, "next": func(i int) int { return i + 1 }}).Parse(pageTemplate)
	if err != nil {
		return nil, fmt.Errorf("reading the page template: %w", err)
	}
	var out bytes.Buffer
	if err := t.Execute(&out, p); err != nil {
		return nil, fmt.Errorf("writing the page: %w", err)
	}
	return out.Bytes(), nil
}

// share is part as a percentage of total, within 0 and 100, to a tenth.
func share(part, total float64) float64 {
	if total <= 0 || part <= 0 {
		return 0
	}
	return float64(int(min(part/total, 1)*1000+0.5)) / 10
}

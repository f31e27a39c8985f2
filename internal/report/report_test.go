package report

import (
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rivo/uniseg"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/golden"
	"github.com/tandem/tandem/internal/words"
)

func TestReportsReadAsRecorded(t *testing.T) {
	for extension, format := range map[string]Format{".txt": Text, ".md": Markdown} {
		options := Options{Format: format}
		for name, got := range map[string]string{
			"plan":        render(t, busyPlan(), options),
			"huge-plan":   render(t, hugePlan(), options),
			"capacity":    render(t, capacityReport(), options),
			"replay":      render(t, replayReport(), options),
			"explanation": render(t, explanation(), options),
		} {
			golden.Check(t, filepath.Join("testdata", name+extension), got)
		}
	}
}

func TestTheFirstLineIsTheAnswer(t *testing.T) {
	for want, p := range map[string]*plan.Plan{
		"Nothing to do.": {},
		"Add 3 nodes.":   {ScaleUps: []plan.ScaleUp{{Add: 1}, {Add: 2}}, Cost: plan.Cost{AddedHourly: 12}},
		"No nodes to add, 1 pod fits on present nodes.":       {Placements: []plan.Placement{{Pod: "a/b"}}},
		"No nodes to add, 2 nodes are on their way.":          {NodeGroups: []plan.NodeGroup{{Arriving: make([]plan.Arrival, 2)}}},
		"No nodes to add; 1 pod cannot be placed.":            {Unplaced: []plan.Unplaced{{Pod: "a/b"}}},
		"Remove 1 node (-$0.50/h).":                           {ScaleDowns: []plan.ScaleDown{{}}, Cost: plan.Cost{RemovedHourly: 0.5, Priced: true}},
		"Replicas of a/b go from 9 to 3.":                     {Workloads: []plan.Workload{{Namespace: "a", Name: "b", CurrentReplicas: 9, DesiredReplicas: 3, PlannedReplicas: 9}}},
		"Node scaling is paused: too many nodes are unready.": {Health: plan.Health{Message: "9 of 10 nodes are unready"}},
	} {
		if got, _, _ := strings.Cut(render(t, p, Options{Format: Text}), "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSizesAreNeverShownAsMoney(t *testing.T) {
	p, c, r := busyPlan(), capacityReport(), replayReport()
	p.Cost.Priced, c.Cost.Priced, r.Priced = false, false, false
	for _, format := range []Format{Text, Markdown, HTML} {
		options := Options{Format: format}
		if out := render(t, p, options) + render(t, c, options) + render(t, r, options); strings.Contains(out, "$") {
			t.Errorf("%s shows a price:\n%s", format, out)
		}
	}
}

func TestAHugePlanFitsTwoScreensAndAllShowsTheRest(t *testing.T) {
	p := hugePlan()
	if lines := strings.Count(render(t, p, Options{Format: Text}), "\n"); lines > 100 {
		t.Errorf("the report has %d lines", lines)
	}
	all := render(t, p, Options{Format: Text, All: true})
	for _, want := range []string{"needs 13999m cpu", "team/node-4999 has an emptyDir", "node-4999 requests no cpu", "team/job-9999 (Job)"} {
		if !strings.Contains(all, want) {
			t.Errorf("the whole report lacks %q", want)
		}
	}
}

func TestMarkdownFitsAComment(t *testing.T) {
	long := explanation()
	for range 2000 {
		long.Groups = append(long.Groups, long.Groups[0])
	}
	options := Options{Format: Markdown, All: true}
	for name, out := range map[string]string{"plan": render(t, hugePlan(), options), "explanation": render(t, long, options)} {
		if len(out) > 65536 || !strings.Contains(out, "…") {
			t.Errorf("the %s has %d bytes, and should say that it was cut", name, len(out))
		}
	}
}

func TestColorChangesNothingButColor(t *testing.T) {
	plain := render(t, busyPlan(), Options{Format: Text, Width: 100})
	colored := render(t, busyPlan(), Options{Format: Text, Width: 100, Color: true})
	if colored == plain {
		t.Fatal("nothing is colored")
	}
	if diff := cmp.Diff(plain, regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored, "")); diff != "" {
		t.Error(diff)
	}
}

func withoutWorkloads(text string) string {
	return regexp.MustCompile(`\nWorkloads\n(.+\n)+`).ReplaceAllString(text, "")
}

func TestWrappingKeepsEveryWordWithinTheWidth(t *testing.T) {
	for width := 60; width <= 120; width++ {
		wrapped := render(t, busyPlan(), Options{Format: Text, Width: width})
		for line := range strings.Lines(wrapped) {
			if uniseg.StringWidth(line) > width {
				t.Errorf("wider than %d: %q", width, line)
			}
		}
		// The widest table needs 80 columns. In fewer it is stacked, which repeats its headings.
		const stacked = "  shop/web (Deployment)\n    Replicas: 4; Metrics ask for: 40; Next step: 8;"
		whole := render(t, busyPlan(), Options{Format: Text})
		if width < 80 {
			if !strings.Contains(wrapped, stacked) {
				t.Errorf("in %d columns:\n%s", width, wrapped)
			}
			whole, wrapped = withoutWorkloads(whole), withoutWorkloads(wrapped)
		}
		if diff := cmp.Diff(strings.Fields(whole), strings.Fields(wrapped)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheAnswerPromisesNoSurvivalThatAFindingDenies(t *testing.T) {
	r := capacityReport()
	r.Survive, r.Findings = "zone", []plan.Finding{{Code: plan.CannotSurvive}}
	if got, _ := capacityAnswer(r); !strings.Contains(got, "even with 6 ($1.152/h) some pods do not survive losing a zone") {
		t.Error(got)
	}
}

func TestHTMLDrawsEveryNode(t *testing.T) {
	p := hugePlan()
	if got := strings.Count(render(t, p, Options{Format: HTML}), `<div class="card `); got != len(p.Nodes) {
		t.Errorf("%d of %d nodes are drawn", got, len(p.Nodes))
	}
	bar := drawBar(plan.Fill{Resource: "cpu", Allocatable: 4000, Running: 1000, Pending: 500, Forecast: 2000})
	if want := (fillBar{Resource: "cpu", Short: "cpu", Amounts: "3.5 / 4", Running: 25, Pending: 37.5, Forecast: 87.5}); bar != want {
		t.Errorf("got %+v, want %+v", bar, want)
	}
	if got, want := outline([]float64{80, 80, 30}), "M0 100H0V20H2V70H3V100Z"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAChartOfALongTraceKeepsItsSpike(t *testing.T) {
	r := &plan.ReplayReport{Duration: plan.Duration(100_000 * time.Second)}
	for second := range 100_000 {
		r.WithForecast.Samples = append(r.WithForecast.Samples, plan.ReplaySample{At: plan.Duration(time.Duration(second) * time.Second), Load: 10})
	}
	r.WithForecast.Samples[50_050].Load = 100
	if got, want := replayCharts(r)[0].Series[0].Path, "M0 90H500V0H500V90H1000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAmountsReadAsPeopleWriteThem(t *testing.T) {
	for _, c := range [][2]string{
		{words.Whole(1234567), "1,234,567"}, {words.Whole(-123), "-123"}, {words.Whole(-1000), "-1,000"},
		{money(0), "$0.00"}, {money(0.0042), "$0.0042"}, {money(0.576), "$0.576"}, {money(1.5), "$1.50"}, {money(12.345), "$12.35"}, {money(1234.5), "$1,235"},
		{span(10 * time.Minute), "10m"}, {span(time.Hour), "1h"}, {span(3610 * time.Second), "1h0m10s"}, {span(time.Duration(0)), "0s"},
		{amount("cpu", 3720), "3.72"}, {amount("cpu", 250), "250m"}, {amount("cpu", 1751100), "1,751"}, {amount("memory", 1536<<20), "1.5Gi"}, {amount("pods", 110), "110"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func BenchmarkWriteHugePlan(b *testing.B) {
	p := hugePlan()
	for _, format := range Formats() {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				if err := Write(io.Discard, p, Options{Format: format}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/tandem/tandem/internal/plan"
)

// chartWidth is the width of a chart's box, whose height is 100. Samples that
// share one unit of it are drawn as their range, so a long trace stays small.
const chartWidth = 1000

// chart is values over time, as SVG paths.
type chart struct {
	Title string
	// YLabels run from the top, XLabels from the left, evenly spaced.
	YLabels, XLabels []string
	Series           []series
	Events           []chartEvent
}

type series struct {
	key
	Path string
}

type chartEvent struct {
	X     int
	Label string
}

// reading picks one line's values from a run.
type reading struct {
	key
	samples []plan.ReplaySample
	value   func(plan.ReplaySample) float64
}

func replayCharts(r *plan.ReplayReport) []chart {
	if len(r.WithForecast.Samples) == 0 || r.Duration <= 0 {
		return nil
	}
	both := func(value func(plan.ReplaySample) float64) []reading {
		return []reading{
			{key{"pending dashed", "without forecast"}, r.WithoutForecast.Samples, value},
			{key{"running", "with forecast"}, r.WithForecast.Samples, value},
		}
	}
	load := reading{key{"forecast", "load"}, r.WithForecast.Samples, func(s plan.ReplaySample) float64 { return s.Load }}
	return []chart{
		drawChart(r, "Load", []reading{load}),
		drawChart(r, "Ready replicas", both(func(s plan.ReplaySample) float64 { return float64(s.ReadyReplicas) })),
		drawChart(r, "Nodes", both(func(s plan.ReplaySample) float64 { return float64(s.Nodes) })),
		drawChart(r, "Pending pods", both(func(s plan.ReplaySample) float64 { return float64(s.PendingPods) })),
	}
}

func drawChart(r *plan.ReplayReport, title string, readings []reading) chart {
	highest := 0.0
	for _, line := range readings {
		for _, s := range line.samples {
			highest = max(highest, line.value(s))
		}
	}
	top := axisTop(highest)
	x := func(at plan.Duration) int { return int(min(float64(at)/float64(r.Duration), 1) * chartWidth) }
	c := chart{Title: title, YLabels: []string{decimal(top, 3), decimal(top/2, 3), "0"}}
	for quarter := range plan.Duration(5) {
		c.XLabels = append(c.XLabels, span(r.Duration/4*quarter))
	}
	for _, line := range readings {
		c.Series = append(c.Series, series{line.key, steps(line, x, top)})
	}
	for _, e := range r.Events {
		c.Events = append(c.Events, chartEvent{x(e.At), span(e.At) + ": " + e.Message})
	}
	return c
}

// axisTop is the round number at or above a value whose half is round too.
func axisTop(highest float64) float64 {
	if highest <= 0 || highest == 1 {
		return 2
	}
	magnitude := math.Pow(10, math.Floor(math.Log10(highest)))
	for _, step := range []float64{1, 2, 4, 6, 8} {
		if highest <= step*magnitude {
			return step * magnitude
		}
	}
	return 10 * magnitude
}

func steps(line reading, x func(plan.Duration) int, top float64) string {
	if len(line.samples) == 0 {
		return ""
	}
	y := func(s plan.ReplaySample) string { return decimal(100-share(line.value(s), top), 1) }
	var path strings.Builder
	level := y(line.samples[0])
	path.WriteString("M0 " + level)
	for _, column := range groupBy(line.samples, func(s plan.ReplaySample) int { return x(s.At) }) {
		low, high := column[0], column[0]
		for _, s := range column {
			if line.value(s) < line.value(low) {
				low = s
			} else if line.value(s) > line.value(high) {
				high = s
			}
		}
		for _, s := range []plan.ReplaySample{low, high, column[len(column)-1]} {
			if y(s) != level {
				level = y(s)
				fmt.Fprintf(&path, "H%dV%s", x(s.At), level)
			}
		}
	}
	fmt.Fprintf(&path, "H%d", chartWidth)
	return path.String()
}

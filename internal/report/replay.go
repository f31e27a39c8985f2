package report

import (
	"fmt"
	"math"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func describeReplay(r *plan.ReplayReport, exact bool) document {
	answer, tone := replayAnswer(r)
	events := section{Title: "Scripted events", Columns: []column{number("At"), textColumn("Event")}}
	for _, e := range r.Events {
		events.addRow(span(e.At), e.Message)
	}
	context := fmt.Sprintf("%s against %s, for %s", r.Trace, r.Workload, span(r.Duration))
	if r.ScoreFrom > 0 {
		context += ", scored from " + span(r.ScoreFrom)
	}
	return document{
		Title: "Tandem replay", Answer: answer, Tone: tone,
		Context:  context,
		Sections: []section{scoresSection(r), variantsSection(r), loadedSection(r), predictionsSection(r.Predictions), events, findingsSection(r.Findings, exact), skippedSection(r.Skipped, exact)},
		Figures:  func() figures { return figures{Charts: replayCharts(r)} },
	}
}

func replayAnswer(r *plan.ReplayReport) (string, tone) {
	on, off := r.WithForecast, r.WithoutForecast
	spent := func(run plan.ReplayRun) string {
		if r.Priced {
			return "cost " + wholeMoney(run.Cost)
		}
		return "ran for " + decimal(run.NodeHours, 2) + " node-hours"
	}
	told := func(run plan.ReplayRun, subject string) string {
		if run.TimeUnderCapacity == 0 {
			return subject + " never too few, and nodes " + spent(run)
		}
		return fmt.Sprintf("%s too few for %s, and nodes %s", subject, span(run.TimeUnderCapacity), spent(run))
	}
	clauses := []string{told(on, "with the forecast, the ready replicas were"), told(off, "without it, they were")}
	tone := toneAction
	if on.TimeUnderCapacity == 0 {
		tone = toneGood
	}
	if on.UnplacedPods > 0 {
		clauses, tone = append(clauses, words.Count(on.UnplacedPods, "pod")+" still without a node at the end"), toneBad
	}
	wrong, tone := troubles(nil, r.Findings, tone)
	return sentence(append(clauses, wrong...)...), tone
}

// measure is one row of a table of runs.
type measure struct {
	name  string
	of    func(plan.ReplayRun) float64
	write func(float64) string
}

func measures(r *plan.ReplayReport, runs []plan.ReplayRun) []measure {
	type run = plan.ReplayRun
	counted := func(v float64) string { return words.Whole(int64(math.Round(v))) }
	timed := func(v float64) string { return span(plan.Duration(v)) }
	var all []measure
	add := func(shown bool, name string, write func(float64) string, of func(run) float64) {
		if shown {
			all = append(all, measure{name, of, write})
		}
	}
	predicts := slices.ContainsFunc(runs, func(x run) bool { return x.PredictedPodSeconds > 0 })
	add(true, "Time with too few replicas", timed, func(x run) float64 { return float64(x.TimeUnderCapacity) })
	add(r.CapacityKnown, "Time saturated", timed, func(x run) float64 { return float64(x.TimeSaturated) })
	add(true, "Longest time until ready", timed, func(x run) float64 { return float64(x.TimeUntilReady) })
	add(true, "Pending pod-seconds", counted, func(x run) float64 { return x.PendingPodSeconds })
	add(predicts, "Predicted pod-seconds", counted, func(x run) float64 { return x.PredictedPodSeconds })
	add(true, "Node-hours", func(v float64) string { return decimal(v, 2) }, func(x run) float64 { return x.NodeHours })
	add(r.Priced, "Cost", money, func(x run) float64 { return x.Cost })
	add(true, "Peak replicas", counted, func(x run) float64 { return float64(x.PeakReplicas) })
	add(true, "Peak nodes", counted, func(x run) float64 { return float64(x.PeakNodes) })
	add(true, "Evictions", counted, func(x run) float64 { return float64(x.Evictions) })
	add(true, "Replica reversals", counted, func(x run) float64 { return float64(x.ReplicaReversals) })
	add(true, "Node reversals", counted, func(x run) float64 { return float64(x.NodeReversals) })
	add(true, "Pods unplaced at the end", counted, func(x run) float64 { return float64(x.UnplacedPods) })
	return all
}

func scoresSection(r *plan.ReplayReport) section {
	s := section{Title: "Results", Whole: true, Columns: []column{textColumn("Measure"), number("With forecast"), number("Without"), number("Change")}}
	runs := []plan.ReplayRun{r.WithForecast, r.WithoutForecast}
	if fixed := r.WithHeadroom; fixed != nil {
		s.Columns, runs = append(s.Columns, number(decimal(100*fixed.Share, 1)+"% headroom"), number("Change")), append(runs, fixed.Run)
	}
	for _, m := range measures(r, runs) {
		on, off := m.of(runs[0]), m.of(runs[1])
		cells := []string{m.name, m.write(on), m.write(off), change(on, off)}
		for _, fixed := range runs[2:] {
			cells = append(cells, m.write(m.of(fixed)), change(m.of(fixed), off))
		}
		s.addRow(cells...)
	}
	s.notef("Without is Tandem with its forecast off, not Cluster Autoscaler.")
	if r.WithHeadroom != nil {
		s.notef("Headroom keeps room for a fixed share more replicas, as pause pods do, in place of predictions.")
	}
	return s
}

func variantsSection(r *plan.ReplayReport) section {
	if len(r.Variants) == 0 {
		return section{}
	}
	s := section{Title: "Varying " + r.Variants[0].Setting, Whole: true, Columns: []column{textColumn("Measure")}}
	for _, v := range r.Variants {
		s.Columns = append(s.Columns, number(v.Value))
	}
	runs := each(r.Variants, func(v plan.ReplayVariant) plan.ReplayRun { return v.Run })
	for _, m := range measures(r, runs) {
		s.addRow(append([]string{m.name}, each(runs, func(run plan.ReplayRun) string { return m.write(m.of(run)) })...)...)
	}
	return s
}

func loadedSection(r *plan.ReplayReport) section {
	s := section{Title: "Time with too few replicas, by workload", Columns: []column{textColumn("Workload"), number("With forecast"), number("Without"), number("Peak replicas")}}
	for i, w := range r.WithForecast.Workloads {
		s.addRow(w.Workload, span(w.TimeUnderCapacity), span(r.WithoutForecast.Workloads[i].TimeUnderCapacity), words.Whole(w.PeakReplicas))
	}
	return s
}

func change(on, off float64) string {
	if off == 0 {
		return ""
	}
	percentage := math.Round((on - off) / off * 100)
	if percentage == 0 {
		return ""
	}
	return fmt.Sprintf("%+.0f%%", percentage)
}

package report

import (
	"fmt"
	"math"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func describeReplay(r *plan.ReplayReport, exact bool) document {
	answer, tone := replayAnswer(r)
	events := section{Title: "Scripted events", Columns: []column{number("At"), textColumn("Event")}}
	for _, e := range r.Events {
		events.addRow(span(e.At), e.Message)
	}
	return document{
		Title: "Tandem replay", Answer: answer, Tone: tone,
		Context:  fmt.Sprintf("%s against %s, for %s", r.Trace, r.Workload, span(r.Duration)),
		Sections: []section{scoresSection(r), events, findingsSection(r.Findings, exact), skippedSection(r.Skipped, exact)},
		Figures:  func() figures { return figures{Charts: replayCharts(r)} },
	}
}

func replayAnswer(r *plan.ReplayReport) (string, tone) {
	on, off := r.WithForecast, r.WithoutForecast
	spent := func(run plan.ReplayRun) string {
		if r.Priced {
			return money(run.Cost)
		}
		return decimal(run.NodeHours, 2) + " node-hours"
	}
	clauses := []string{
		fmt.Sprintf("with the forecast, %s under capacity for %s", span(on.TimeUnderCapacity), spent(on)),
		fmt.Sprintf("without it, %s for %s", span(off.TimeUnderCapacity), spent(off)),
	}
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

func scoresSection(r *plan.ReplayReport) section {
	s := section{Title: "Results", Whole: true, Columns: []column{textColumn("Measure"), number("With forecast"), number("Without"), number("Change")}}
	add := func(name string, on, off float64, write func(float64) string) {
		s.addRow(name, write(on), write(off), change(on, off))
	}
	counted := func(v float64) string { return words.Whole(int64(math.Round(v))) }
	timed := func(v float64) string { return span(plan.Duration(v)) }
	on, off := r.WithForecast, r.WithoutForecast
	add("Time under capacity", float64(on.TimeUnderCapacity), float64(off.TimeUnderCapacity), timed)
	add("Longest time until ready", float64(on.TimeUntilReady), float64(off.TimeUntilReady), timed)
	add("Pending pod-seconds", on.PendingPodSeconds, off.PendingPodSeconds, counted)
	add("Node-hours", on.NodeHours, off.NodeHours, func(v float64) string { return decimal(v, 2) })
	if r.Priced {
		add("Cost", on.Cost, off.Cost, money)
	}
	add("Peak replicas", float64(on.PeakReplicas), float64(off.PeakReplicas), counted)
	add("Peak nodes", float64(on.PeakNodes), float64(off.PeakNodes), counted)
	add("Evictions", float64(on.Evictions), float64(off.Evictions), counted)
	add("Replica reversals", float64(on.ReplicaReversals), float64(off.ReplicaReversals), counted)
	add("Node reversals", float64(on.NodeReversals), float64(off.NodeReversals), counted)
	add("Pods unplaced at the end", float64(on.UnplacedPods), float64(off.UnplacedPods), counted)
	s.notef("Without is Tandem with its forecast off, not Cluster Autoscaler.")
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

package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func predictionsSection(predictions []plan.Prediction) section {
	s := section{Title: "Predictions", Columns: []column{textColumn("Workload"), number("Expected"), number("Pods"), textColumn("Why")}}
	saved := func(p plan.Prediction) float64 { return cmp.Or(p.Score, &plan.PredictionScore{}).SavedPodSeconds }
	predictions = slices.Clone(predictions)
	slices.SortStableFunc(predictions, func(a, b plan.Prediction) int { return cmp.Or(b.Pods-a.Pods, cmp.Compare(saved(b), saved(a))) })
	for _, p := range predictions {
		s.Rows = append(s.Rows, row{
			Cells: []string{ownerName(p.Namespace, p.Kind, p.Name), words.Whole(p.Replicas), words.Whole(p.Pods), p.Why},
			Aside: describeScore(p.Score),
		})
	}
	if len(predictions) > 0 {
		s.notef("Expected is the replicas within a boot. Pods have room planned for them, although nothing asks for them yet.")
	}
	return s
}

func describeScore(score *plan.PredictionScore) string {
	if score == nil {
		return ""
	}
	verdict := `not ahead of "the same as now"`
	if score.Wins {
		verdict = `ahead of "the same as now"`
	}
	minutes := func(seconds float64) string { return words.Whole(int64(seconds / time.Minute.Seconds())) }
	return verdict + ", with " + span(score.History) + " of history: a day's predictions save " + minutes(score.SavedPodSeconds) + " of " +
		minutes(score.WaitingPodSeconds) + " pod-minutes of waiting, for " + decimal(100*score.IdleShare, 1) + "% more room"
}

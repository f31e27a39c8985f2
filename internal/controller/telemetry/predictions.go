package telemetry

import (
	"github.com/tandem/tandem/internal/plan"
)

// LoadHistory notes a save of the load history.
func (m *Metrics) LoadHistory(bytes, coarsened int) {
	m.plans.loads.Store(&savedLoads{bytes, coarsened})
}

type savedLoads struct{ bytes, coarsened int }

// predictions sums over the workloads, since there may be thousands. The plan has each one's.
func (g gauges) predictions(p *planned, saved *savedLoads) {
	var sum plan.PredictionScore
	workloads := map[string]int{"winning": 0, "losing": 0}
	for _, prediction := range p.Predictions {
		switch score := prediction.Score; {
		case score == nil:
		case score.Wins:
			workloads["winning"]++
			sum.SavedPodSeconds += score.SavedPodSeconds
			sum.IdlePodSeconds += score.IdlePodSeconds
		default:
			workloads["losing"]++
		}
	}
	by(g, tandem+"predicted_workloads", `Workloads whose load is learned, by how their predictions do against "the same as now".`, "score", workloads)
	g.one(tandem+"prediction_saved_pod_seconds", "A day's waiting that the winning predictions save, or would save.", sum.SavedPodSeconds)
	g.one(tandem+"prediction_idle_pod_seconds", "A day's room that the winning predictions add, or would add.", sum.IdlePodSeconds)
	if saved == nil {
		saved = &savedLoads{}
	}
	g.one(tandem+"load_history_bytes", "Size of the saved load history.", float64(saved.bytes))
	g.one(tandem+"load_history_coarsened_workloads", "Workloads whose past was saved in coarser steps, to fit.", float64(saved.coarsened))
}

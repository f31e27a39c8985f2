package controller

import (
	"fmt"
	"strings"

	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// predicted says which workloads' predictions the orders are for. Their pods do not exist, so they can take no event.
func (a *announcer) predicted(p *plan.Plan, taken map[string]plan.ScaleUp) {
	type cause struct {
		namespace, owner, group string
		origin                  plan.Origin
	}
	pods := map[cause]int{}
	for _, placement := range p.Placements {
		if _, ordered := taken[placement.NodeGroup]; ordered && placement.New && len(p.Predictions) > 0 {
			namespace, _, _ := strings.Cut(placement.Pod, "/")
			pods[cause{namespace, placement.Owner, placement.NodeGroup, placement.Origin}]++
		}
	}
	for _, up := range p.ScaleUps {
		for _, prediction := range p.Predictions {
			key := cause{prediction.Namespace, prediction.Kind + "/" + prediction.Name, up.NodeGroup, prediction.Origin()}
			if pods[key] > 0 && prediction.Pods > 0 {
				a.events.Status(telemetry.PredictedScaleUp, fmt.Sprintf("Group %s grows for %s of %s in %s: %s",
					up.NodeGroup, words.Count(pods[key], strings.ToLower(string(key.origin))+" pod"), key.owner, key.namespace, prediction.Why))
				delete(pods, key)
			}
		}
	}
}

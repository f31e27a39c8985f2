package telemetry

import "github.com/tandem/tandem/internal/plan"

func (g gauges) gangs(p *planned) {
	states := []plan.GangState{plan.GangWaiting, plan.GangReady, plan.GangRefused, plan.GangPostponed}
	for kind, states := range map[plan.GangKind][]plan.GangState{plan.GangPodGroup: states, plan.GangRequest: append(states, plan.GangBooked)} {
		for _, state := range states {
			count := 0
			for _, gang := range p.Gangs {
				if gang.Kind == kind && gang.State == state {
					count++
				}
			}
			g.one("tandem_gangs", "PodGroups and ProvisioningRequests whose pods do not all have a node yet.", float64(count), "kind", string(kind), "state", string(state))
		}
	}
}

// GangGivenUp counts a gang whose nodes are given back.
func (m *Metrics) GangGivenUp(kind plan.GangKind) { m.gangsGivenUp.WithLabelValues(string(kind)).Inc() }

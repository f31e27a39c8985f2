package faultsim

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
)

const noReservationLeft invariant = "no reservation is left behind"

// reservationLife is the longest that any reservation lasts, a replacement's.
const reservationLife = 11 * time.Minute

// steer turns steering on, with nodes that register some seconds before they are ready.
func (s *simulation) steer() {
	s.options.Planner.Grow.Steer, s.options.SteerInterval, s.JoinTime = true, time.Second, 8*time.Second
	var reservedSince map[string]time.Time
	s.onStep = append(s.onStep, func() {
		before := reservedSince
		reservedSince = map[string]time.Time{}
		for _, node := range s.Nodes {
			if !isReserved(node) {
				continue
			}
			reservedSince[node.Name] = cmp.Or(before[node.Name], time.Now())
			if time.Since(reservedSince[node.Name]) > reservationLife && time.Since(s.calmAt) > loadSettled {
				s.judge.fail(noReservationLeft, "node %s", node.Name)
			}
		}
	})
}

func isReserved(node *corev1.Node) bool {
	_, cordoned := node.Annotations[cluster.ReservedCordon]
	return cordoned || slices.ContainsFunc(node.Spec.Taints, cluster.IsReservedTaint)
}

func steeringSafeguards() map[string]sabotage {
	return map[string]sabotage{
		"opening the reserved nodes that a leader finds": {
			breaks:  noReservationLeft,
			prepare: func(s *simulation) { s.steer(); only([]fault{crashAfter}, nil)(s) },
			distort: func(_ *simulation, state *cluster.State) {
				plain, _ := state.WithoutReservations()
				state.Nodes = plain.Nodes
			},
		},
	}
}

package faultsim

import (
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
}

// leftReservation names a node that is still reserved. Overdue is set if no deadline can account for that.
func (j *judge) leftReservation() (name string, overdue bool) {
	for _, node := range j.s.Nodes {
		if isReserved(node) {
			return node.Name, time.Since(node.CreationTimestamp.Time) > reservationLife && time.Since(j.s.calmAt) > loadSettled
		}
	}
	return "", false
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

// Package faultsim runs two replicas of the real controller, with the real planner
// and replicas driver, in a small world on a virtual clock. A seed decides the
// cluster, its load and its faults. The package holds only tests; see docs/faults.md.
package faultsim

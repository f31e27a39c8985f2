// Package hpa decides how many replicas a workload should have, as the
// Horizontal Pod Autoscaler does, and how large its pods will be once the
// Vertical Pod Autoscaler has sized them. It does no I/O and reads no clock.
package hpa

package plan

import "time"

// Reservation keeps one node for the pods that were planned onto it.
type Reservation struct {
	// Name is the value of the node's taint, and of its pods' toleration.
	Name      string `json:"name"`
	Order     string `json:"order"`
	NodeGroup string `json:"nodeGroup"`
	// Node and Until are set once the node has registered.
	Node  string    `json:"node,omitempty"`
	Until time.Time `json:"until,omitzero"`
	// Present is set for a node that was there before. Order then names the replacement whose pods are on the move.
	Present bool `json:"present,omitempty"`
	// Leaving is set if that replacement is about to drain the node, which then stays closed with no pod to wait for.
	Leaving bool `json:"leaving,omitempty"`
	// Pods are the pending pods that it is for, as NAMESPACE/NAME. Expected counts those that do not exist yet.
	Pods     []string `json:"pods,omitempty"`
	Expected int      `json:"expected,omitempty"`
	// DaemonSets do not tolerate the taint, so the node is cordoned instead until each has its pod there.
	DaemonSets []string `json:"daemonSets,omitempty"`
	// Booked is set if the node is kept for a gang. It is then closed even if it has been open.
	Booked bool `json:"booked,omitempty"`
	// Starting keeps that cordon on a node that still lacks a driver or device, which any such DaemonSet may bring.
	Starting bool `json:"starting,omitempty"`
}

package plan

import "time"

// Reservation keeps one new node for the pods that it was ordered for.
type Reservation struct {
	// Name is the value of the node's taint, and of its pods' toleration.
	Name      string `json:"name"`
	Order     string `json:"order"`
	NodeGroup string `json:"nodeGroup"`
	// Node and Until are set once the node has registered.
	Node  string    `json:"node,omitempty"`
	Until time.Time `json:"until,omitzero"`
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

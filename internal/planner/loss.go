package planner

import (
	"fmt"
	"strconv"
)

// Loss is a failure to plan spare capacity for. The zero value is one node.
type Loss struct {
	// Zone is the loss of any one zone, and Spot that of every spot node. Otherwise any Nodes nodes are lost.
	Zone, Spot bool
	Nodes      int
}

// maxLostNodes is far beyond any sensible plan, and keeps the simulation short.
const maxLostNodes = 1000

// ParseLoss reads the value of --survive.
func ParseLoss(text string) (Loss, error) {
	switch text {
	case "node":
		return Loss{Nodes: 1}, nil
	case "zone":
		return Loss{Zone: true}, nil
	case "spot":
		return Loss{Spot: true}, nil
	}
	nodes, err := strconv.Atoi(text)
	if err != nil || nodes < 1 || nodes > maxLostNodes {
		return Loss{}, fmt.Errorf("cannot survive %q: name node, zone, spot, or a number of nodes from 1 to %d", text, maxLostNodes)
	}
	return Loss{Nodes: nodes}, nil
}

// String gives the form that ParseLoss reads.
func (l Loss) String() string {
	switch {
	case l.Zone:
		return "zone"
	case l.Spot:
		return "spot"
	case l.Nodes > 1:
		return strconv.Itoa(l.Nodes)
	}
	return "node"
}

package operation

import "k8s.io/apimachinery/pkg/types"

// Gang follows the orders that were placed for an all-or-nothing set of pods. Its Nodes are
// those that the orders have brought. It is Launching, and then Booked or Returning.
const Gang Kind = "Gang"

// The later phases of a gang.
const (
	// Booked has usable room for all its pods, which have yet to take it.
	Booked Phase = "Booked"
	// Returning has been given up. Its nodes go as soon as they are seen to be empty.
	Returning Phase = "Returning"
)

// Subject is the PodGroup or ProvisioningRequest that a gang is for. The operation's Purpose is its kind.
type Subject struct {
	// Name is NAMESPACE/NAME.
	Name string    `json:"name"`
	UID  types.UID `json:"uid,omitempty"`
	// Domain is the value of its topology key that was chosen.
	Domain string `json:"domain,omitempty"`
	// Orders are those of its orders that are still open. Other pods may share them.
	Orders []ID `json:"orders,omitempty"`
}

// Returned reports whether a node came for a gang that has been given up.
func (s Set) Returned(node string) bool {
	for _, o := range s.Open {
		if o.Kind != Gang || o.Phase != Returning {
			continue
		}
		for _, brought := range o.Nodes {
			if brought.Name == node {
				return true
			}
		}
	}
	return false
}

package plan

import "slices"

// Replacement gives up some nodes for cheaper new ones, or for none. All of a plan's
// can go ahead together, and with its ScaleDowns.
type Replacement struct {
	// Remove is not repeated in ScaleDowns, nor Add in ScaleUps.
	Remove []string   `json:"remove"`
	Add    []Addition `json:"add"`
	// SavingHourly may be negative only for a return to a group of higher priority.
	SavingHourly float64 `json:"savingHourly"`
	Evictions    int     `json:"evictions"`
	// After is what is left of the nodes' timers and of any cooldown.
	After Duration `json:"after"`
	// WaitsFor is what must happen first, if anything. After is then only the least wait.
	WaitsFor string `json:"waitsFor,omitempty"`
	// Message says why the move is worth making.
	Message string `json:"message"`
	// Operation names a replacement that is under way. Its nodes have been ordered, so its Add is empty.
	Operation string `json:"operation,omitempty"`
	// Moves lists the pods to evict, and where each would go. NewNodes has the destinations that do not exist yet.
	Moves    []Move    `json:"moves"`
	NewNodes []NewNode `json:"newNodes"`

	// Drains has an entry for each node in Remove. None is due before the new nodes are usable.
	Drains []ScaleDown `json:"-"`
}

// Addition is the nodes that a Replacement orders from one group.
type Addition struct {
	NodeGroup string `json:"nodeGroup"`
	Add       int    `json:"add"`
}

// NewNode is a node that a Replacement orders, by the name that its moves call it.
type NewNode struct {
	Name      string `json:"name"`
	NodeGroup string `json:"nodeGroup"`
	Zone      string `json:"zone,omitempty"`
}

// EndedReplacement is a replacement that this plan found to be over.
type EndedReplacement struct {
	Operation    string
	Nodes        []string
	SavingHourly float64
	// Failure says why its remaining nodes stay. It is empty if they have all gone.
	Failure string
}

// CauseConsolidated is the cause of a Replacement's drains.
const CauseConsolidated ScaleDownCause = "consolidated"

// The checks that keep a node from being consolidated.
const (
	CheckDoNotDisrupt     Check = "DoNotDisrupt"
	CheckDisruptionBudget Check = "DisruptionBudget"
	CheckNotWorthMoving   Check = "NotWorthMoving"
)

// ConsolidationLimited says that the search for replacements was left out or cut short.
const ConsolidationLimited FindingCode = "ConsolidationLimited"

// Removals returns every node that the plan would remove: its ScaleDowns, and its Replacements' drains.
func (p *Plan) Removals() []ScaleDown {
	removals := slices.Clip(p.ScaleDowns)
	for _, r := range p.Replacements {
		removals = append(removals, r.Drains...)
	}
	return removals
}

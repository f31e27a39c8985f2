// Package grow is the growth side of a plan. Package provision chooses the nodes;
// this one tells it what earlier plans ordered, and puts its answer into words.
package grow

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Config holds the settings that shape growth.
type Config struct {
	provision.Config
	// MaxNodesTotal caps the cluster's nodes, and 0 is no cap (--max-nodes-total).
	MaxNodesTotal int
	// The upper bounds of --cores-total, --memory-total and, by GPU type, --gpu-total.
	MaxCores       int64
	MaxMemoryBytes int64
	MaxGPUs        map[string]int64
	// CapacityQuotas makes those objects bind (--capacity-quotas-enabled).
	CapacityQuotas bool
	// MaxSpotShare caps the part of the cluster's cpu that is on spot nodes, and 1 is no cap (--max-spot-share).
	MaxSpotShare float64
	// EnforceMinSize grows groups that are below their minimum (--enforce-node-group-min-size).
	EnforceMinSize bool
	// Steer keeps each new node for the pods that it was ordered for (--steer-pods).
	Steer bool
}

// DefaultConfig returns Cluster Autoscaler's defaults, with no expander.
func DefaultConfig() Config {
	return Config{Config: provision.DefaultConfig(), MaxCores: 320000, MaxMemoryBytes: 6400000 << 30, MaxSpotShare: 1}
}

// NewProvisioner completes the input with what the state says to the expanders.
func NewProvisioner(state *cluster.State, in provision.Input) *provision.Provisioner {
	if slices.Contains(in.Config.Expanders, provision.Priority) {
		ranks, _ := parsePriorities(state.ExpanderPriorities) // findUnrankedGroups reports the error.
		for _, group := range in.Groups {
			group.Priority, _ = ranks.of(group.ID)
		}
	}
	in.Seed, in.Answers = state.Now.UnixNano(), state.ExpanderAnswers
	return provision.New(in)
}

// Input is what growth is planned from.
type Input struct {
	State      *cluster.State
	Assessment nodegroups.Assessment
	Demand     demand.Demand
	Operations operation.Set
	Index      *cluster.Index
	// Tolerated has the reservations that each pending pod is admitted to.
	Tolerated map[types.UID][]string
	// Provisioner's simulator holds the registered nodes and their pods. Plan leaves
	// it with the arriving and new nodes added and the demand placed.
	Provisioner *provision.Provisioner
	// Usable are the simulator's nodes that may take pods now.
	Usable []*simulator.Node
}

// Result is the growth side of a plan.
type Result struct {
	provision.Result
	ScaleUps []plan.ScaleUp
	Unplaced []plan.Unplaced
	// Refused has each group's answer for the batches that are left.
	Refused map[*provision.Batch][]provision.Refusal
	// AtRisk has, by group ID, the batches whose zone the cloud may miss.
	AtRisk     map[string][]*provision.Batch
	LowerBound float64
	Findings   []plan.Finding
	// Operations are the input's, with the open orders brought up to date and the ScaleUps as planned ones.
	Operations   operation.Set
	Reservations []plan.Reservation
}

// growth is the state of one call to Plan.
type growth struct {
	Input
	config Config
}

// Plan fits the demand and grows the groups.
func Plan(in Input, memory Memory, config Config) (Result, Memory) {
	g := &growth{Input: in, config: config}
	pinned := g.placePinned()
	history := recall(in, memory)
	request := provision.Request{Pods: history.withoutBanned(in.Demand.Pods), Arriving: history.arriving, ToMinSize: config.EnforceMinSize, History: history}
	if len(request.Pods) > 0 {
		// Full nodes come first, so that the demand does not pin those that could be removed.
		request.Nodes = provision.FullestFirst(in.Usable)
	}
	result := Report(in.State, in.Provisioner, in.Provisioner.Provision(request))
	result.Unplaced = append(result.Unplaced, pinned...)
	result.Findings = append(result.Findings, quotaFindings(in.State, in.Assessment.Groups, config)...)
	result.LowerBound = result.Result.LowerBound()
	result.Findings = append(result.Findings, history.banFindings()...)
	memory = history.remember(&result, config.Steer)
	return result, memory
}

// Package drain empties and deletes nodes beside the loop. It looks again before
// each step that cannot be undone, and gives a node back when anything has changed.
package drain

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/cloud"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/nodegroups"
)

// Setup is what a Drainer works with.
type Setup struct {
	Config Config
	// Planner is the plan's, so that the second look judges pods and nodes as the first did.
	Planner planner.Config
	Client  kubernetes.Interface
	Cloud   *cloud.Cloud
	Events  *telemetry.Events
	Now     func() time.Time
	// Term outlasts the context of a removal: a leader that is stopping abandons its
	// drains, but still has the right to give their nodes back.
	Term context.Context
	// Inline is for a virtual clock: nothing runs beside the loop, which calls Advance.
	Inline bool
}

// Result is how the removal of one node ended.
type Result struct {
	plan.ScaleDown
	Object *corev1.Node
	// Err is nil if the cloud agreed to delete the node.
	Err error
	// Evicted, Refused and Surged count the node's pods.
	Evicted, Refused, Surged int
	Took                     time.Duration
}

// Drainer is driven by one goroutine, the loop.
type Drainer struct {
	Setup
	workers sync.WaitGroup
	tasks   []inlineTask
	done    chan struct{}
	// busy holds the nodes that a worker has been given, until its end is collected.
	busy map[string]work
	// leftSince is when each tainted node that no worker owns was first seen so.
	leftSince map[types.UID]time.Time
	// resumed is set once a predecessor's drains have been looked at.
	resumed bool

	mu      sync.Mutex
	open    []*removal
	freed   []string
	results []Result
}

// work is what is being done to a node.
type work int

const (
	untainting work = iota
	removingEmpty
	draining
)

// New returns an idle Drainer.
func New(setup Setup) *Drainer {
	return &Drainer{Setup: setup, done: make(chan struct{}, 1), busy: map[string]work{}}
}

// Start begins the plan's removals that are due, as far as the limits on
// parallelism allow. They are abandoned when ctx ends.
func (d *Drainer) Start(ctx context.Context, state *cluster.State, downs []plan.ScaleDown) {
	for _, batch := range Due(state, downs) {
		if !d.hasRoomFor(batch) {
			continue
		}
		if r, complete := d.newRemoval(state, batch); complete {
			d.launch(ctx, r)
		}
	}
}

func (d *Drainer) launch(ctx context.Context, r *removal) {
	for _, t := range r.targets {
		d.busy[t.node.Name] = workFor(t.down)
	}
	d.mu.Lock()
	d.open = append(d.open, r)
	d.mu.Unlock()
	d.spawn(ctx, r.advance)
}

// Due returns the removals whose wait is over, empty nodes first. Each batch goes
// or stays as one: it is a single node, or all of a group that is either full or empty.
func Due(state *cluster.State, downs []plan.ScaleDown) [][]plan.ScaleDown {
	var batches [][]plan.ScaleDown
	atomic := map[string]bool{}
	for _, group := range state.NodeGroups {
		if !cluster.ZeroOrMax(group.Options) {
			continue
		}
		atomic[group.ID] = true
		due := slices.DeleteFunc(slices.Clone(downs), func(d plan.ScaleDown) bool { return d.NodeGroup != group.ID || d.After > 0 })
		if len(due) > 0 && len(due) >= remaining(state, group) {
			batches = append(batches, due)
		}
	}
	for _, kind := range []work{removingEmpty, draining} {
		for _, down := range downs {
			if down.After <= 0 && !atomic[down.NodeGroup] && workFor(down) == kind {
				batches = append(batches, []plan.ScaleDown{down})
			}
		}
	}
	return batches
}

// remaining counts the group's members that are not on their way out already.
func remaining(state *cluster.State, group nodegroups.Observation) int {
	count := len(group.Members)
	for _, node := range state.Nodes {
		if (node.DeletionTimestamp != nil || cluster.HasTaint(node, ToBeDeleted)) && slices.Contains(group.Members, node.Name) {
			count--
		}
	}
	return count
}

func workFor(down plan.ScaleDown) work {
	if len(down.Moves) > 0 {
		return draining
	}
	return removingEmpty
}

// hasRoomFor lets a batch start on one free slot, since it could never start otherwise.
func (d *Drainer) hasRoomFor(batch []plan.ScaleDown) bool {
	empty, occupied := d.Pending()
	return empty+occupied < d.Config.MaxRemovals && !slices.ContainsFunc(batch, func(down plan.ScaleDown) bool {
		_, busy := d.busy[down.Node]
		return busy || workFor(down) == draining && occupied >= d.Config.MaxDrains
	})
}

// Pending counts the nodes being removed.
func (d *Drainer) Pending() (empty, occupied int) {
	for _, kind := range d.busy {
		switch kind {
		case removingEmpty:
			empty++
		case draining:
			occupied++
		}
	}
	return empty, occupied
}

func (d *Drainer) finish(r *removal, results []Result) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open = slices.DeleteFunc(d.open, func(open *removal) bool { return open == r })
	d.results = append(d.results, results...)
	for _, result := range results {
		d.freed = append(d.freed, result.Node)
	}
	select {
	case d.done <- struct{}{}:
	default:
	}
}

// Done signals that there are results to collect.
func (d *Drainer) Done() <-chan struct{} { return d.done }

// Collect returns the removals that have ended since the last call.
func (d *Drainer) Collect() []Result {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range d.freed {
		delete(d.busy, name)
	}
	results := d.results
	d.freed, d.results = nil, nil
	return results
}

// Wait returns when every worker has ended.
func (d *Drainer) Wait() { d.workers.Wait() }

// Overlay returns the state with the taint on every node being removed. The cache
// may not show it yet, and a plan must not move pods onto such a node.
func (d *Drainer) Overlay(state *cluster.State) *cluster.State {
	if len(d.busy) == 0 {
		return state
	}
	overlaid := *state
	overlaid.Nodes = slices.Clone(state.Nodes)
	for i, node := range state.Nodes {
		if kind, busy := d.busy[node.Name]; busy && kind != untainting && !cluster.HasTaint(node, ToBeDeleted) {
			overlaid.Nodes[i] = node.DeepCopy()
			addTaint(overlaid.Nodes[i], ToBeDeleted, state.Now)
		}
	}
	return &overlaid
}

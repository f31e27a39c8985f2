// Package steer makes the cluster show a plan's reservations: a taint on each new
// node, and a toleration on each of its pods. The scheduler does the binding.
//
// It works beside the loop, since a node must be tainted in the moment between its
// registration and its readiness. It fails open: whatever mark no live reservation
// accounts for is taken off, and each reservation ends by its own clock.
package steer

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
)

const (
	callTimeout = 5 * time.Second
	retryPause  = time.Second
	// rightsRecheck is how long steering rests after a write was forbidden.
	rightsRecheck = 10 * time.Minute
	// signalPause spaces the loops that new nodes ask for, since each reads the cloud.
	signalPause = 500 * time.Millisecond
	// planPatience is how long a plan's word holds that nodes are on their way.
	planPatience = 5 * time.Minute
)

// Setup is what a Steerer works with.
type Setup struct {
	// Client changes nodes, and PodClient pods.
	Client, PodClient kubernetes.Interface
	// Cached gives the cluster's objects without I/O.
	Cached  func() *cluster.State
	Metrics *telemetry.Steering
	// Monotonic measures elapsed time.
	Monotonic func() time.Time
	// Interval is the pause between two looks at the cluster while anything is reserved.
	Interval time.Duration
	// Inline makes all calls one after the other.
	Inline bool
}

// Steerer takes plans from the loop through Follow. One other goroutine drives the rest.
type Steerer struct {
	Setup
	newNodes, planned chan struct{}

	mu     sync.Mutex
	latest intent
	// suspendedUntil is set after a write was forbidden.
	suspendedUntil time.Time

	nodes map[types.UID]*nodeRecord
	pods  map[types.UID]podRecord
	// patched is set if the last pod's patch went through.
	patched bool
	// news is set while the loop has yet to be told of a node.
	news      bool
	signalled time.Time
}

// intent is what one plan wants.
type intent struct {
	reservations []plan.Reservation
	byNode       map[string]plan.Reservation
	// judged are the nodes of which the plan knows whether they answer an order.
	judged map[string]bool
	// awaiting is set if reserved nodes have yet to register, and cordon if DaemonSets need them untainted.
	awaiting, cordon bool
	// planTime and madeAt are the same moment, on the plan's clock and on the monotonic one.
	planTime, madeAt time.Time
}

// New returns a Steerer with no reservation, which ends any that it finds.
func New(setup Setup) *Steerer {
	return &Steerer{Setup: setup, newNodes: make(chan struct{}, 1), planned: make(chan struct{}, 1), nodes: map[types.UID]*nodeRecord{}}
}

// NewNodes signals that a held node needs a plan to say whose it is.
func (s *Steerer) NewNodes() <-chan struct{} { return s.newNodes }

// Follow takes the reservations of a plan, and the state that it was made from.
func (s *Steerer) Follow(state *cluster.State, reservations []plan.Reservation) {
	next := intent{reservations: reservations, byNode: map[string]plan.Reservation{}, judged: map[string]bool{}, planTime: state.Now, madeAt: s.Monotonic()}
	for _, r := range reservations {
		if r.Node != "" {
			next.byNode[r.Node] = r
		} else {
			next.awaiting, next.cordon = true, next.cordon || len(r.DaemonSets) > 0
		}
	}
	if next.awaiting {
		for _, group := range state.NodeGroups {
			for _, member := range group.Members {
				next.judged[member] = true
			}
		}
		for _, node := range state.Nodes {
			next.judged[node.Name] = next.judged[node.Name] || isStarted(node)
		}
	}
	s.mu.Lock()
	s.latest = next
	s.mu.Unlock()
	signal(s.planned)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run calls advance, which must call Advance, until ctx ends.
func (s *Steerer) Run(ctx context.Context, advance func() (busy bool)) {
	for {
		var due <-chan time.Time
		if advance() {
			due = time.After(s.Interval)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.planned:
		case <-due:
		}
	}
}

// Advance makes the writes that are due, and reports whether there may be more before the next plan.
func (s *Steerer) Advance(ctx context.Context) (busy bool) {
	s.mu.Lock()
	wanted := s.latest
	s.mu.Unlock()
	now := s.Monotonic()
	if s.Suspended() || now.Sub(wanted.madeAt) > planPatience {
		wanted = intent{}
	}
	state := s.Cached()
	marked := s.markNodes(ctx, state, wanted)
	s.admitPods(ctx, state, wanted)
	s.Metrics.ReservedNodes(marked)
	if s.news && now.Sub(s.signalled) >= signalPause {
		s.news, s.signalled = false, now
		signal(s.newNodes)
	}
	return marked > 0 || len(wanted.reservations) > 0
}

// EndAll opens every reserved node. Run must have returned.
func (s *Steerer) EndAll(ctx context.Context) {
	for _, record := range s.nodes {
		record.retryAt = time.Time{}
	}
	s.Metrics.ReservedNodes(s.markNodes(ctx, s.Cached(), intent{}))
}

// suspend ends all steering for a while, since a taint that no pod can be made to tolerate only delays them.
func (s *Steerer) suspend(ctx context.Context, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.suspendedUntil.IsZero() {
		klog.FromContext(ctx).Info("Running without steering: --steer-pods needs the rights to patch pods and to update nodes", "refusal", err.Error())
	}
	s.suspendedUntil = s.Monotonic().Add(rightsRecheck)
}

// Suspended reports whether steering lacks its rights, so that no plan may count on it.
func (s *Steerer) Suspended() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Monotonic().Before(s.suspendedUntil)
}

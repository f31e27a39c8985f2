// Package gang plans the sets of pods that get room for all or for none: the pods of a
// PodGroup, and those that a ProvisioningRequest asks for.
//
// It stands around growth. Each set is first tried alone, in a fork, which settles its turn
// and its topology domain. Those that pass are planned together with the other pods, and if
// that leaves one short, the plan is undone and made again without it.
package gang

import (
	"cmp"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
)

// Config holds the settings of ProvisioningRequests. PodGroups have none.
type Config struct {
	// Requests is --enable-provisioning-requests.
	Requests bool
	// ProcessorInstance is --check-capacity-processor-instance.
	ProcessorInstance string
	// A refused request waits InitialBackoff, and twice as long each further time, up to MaxBackoff.
	InitialBackoff, MaxBackoff time.Duration
	// MaxBackoffs bounds the waits that are remembered. Further requests are tried in every plan.
	MaxBackoffs int
}

// DefaultConfig returns Cluster Autoscaler's defaults.
func DefaultConfig() Config {
	return Config{InitialBackoff: time.Minute, MaxBackoff: 10 * time.Minute, MaxBackoffs: 1000}
}

// Input is growth's, and the way to run it.
type Input struct {
	grow.Input
	Workloads *demand.Workloads
	// MaxPods bounds the pods that one request may ask for.
	MaxPods int
	// Grow plans growth, perhaps several times. The last call is the one that counts.
	Grow func(grow.Input) grow.Result
}

// Result is growth's, with the pods of the refused sets among the unplaced, and the gangs among the operations.
type Result struct {
	grow.Result
	// Pods take the place of the demand's.
	Pods  []demand.Pod
	Gangs []plan.Gang
}

const (
	// For carefulPasses, a plan that leaves sets short loses only the last of them, which may be enough for the others.
	carefulPasses = 3
	// After maxPasses, a set that is left short is tried in no further domain.
	maxPasses = 6
)

// planner is the state of one call to Plan.
type planner struct {
	Input
	config Config
	memory Memory
	now    time.Time
	// others are the pods of no set.
	others   []demand.Pod
	sets     []*set
	findings []plan.Finding
}

// Plan fits the demand and grows the groups, with each set whole or left out.
func Plan(in Input, memory Memory, config Config) (Result, Memory) {
	p := &planner{Input: in, config: config, memory: memory, now: in.State.Now, others: in.Demand.Pods}
	p.gatherRequests()
	p.gatherPodGroups()
	p.recallOperations()
	slices.SortStableFunc(p.sets, inTurn)
	result := Result{Result: p.growWhole()}
	p.describe(&result)
	result.Operations = p.advanceOperations(result.Result)
	return result, p.nextMemory()
}

// inTurn serves first the sets that have their room already, then by priority, then the oldest.
func inTurn(a, b *set) int {
	return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(b.priority(), a.priority()), a.created.Compare(b.created))
}

func (p *planner) growWhole() (grown grow.Result) {
	if len(p.sets) == 0 {
		p.Demand.Pods = p.others
		return p.Grow(p.Input.Input)
	}
	for pass := 1; ; pass++ {
		p.screen()
		p.Demand.Pods = p.plannedPods()
		var short []*set
		if p.Provisioner.Simulator.Try(func() bool {
			grown = p.Grow(p.Input.Input)
			short = p.judge(grown)
			return len(short) == 0
		}) {
			return grown
		}
		if pass <= carefulPasses {
			short = short[len(short)-1:]
		}
		for _, s := range short {
			s.setBack(pass < maxPasses)
		}
		// The room that they have left may be enough for a set that failed behind them.
		for _, s := range p.sets {
			if s.standing == excluded && s.failure != nil && len(s.tried) == 0 && pass < maxPasses {
				s.standing, s.failure = candidate, nil
			}
		}
	}
}

// plannedPods puts the pods that nodes were bought or booked for before the others, and those of new sets last.
func (p *planner) plannedPods() []demand.Pod {
	var first, last []demand.Pod
	for _, s := range p.sets {
		switch s.standing {
		case established, committed:
			s.planned = s.podsIn(s.domain)
			first = append(first, s.planned...)
		case admitted:
			s.planned = s.podsIn(s.domain)
			last = append(last, s.planned...)
		case candidate, excluded:
			s.planned = nil
		}
	}
	return slices.Concat(first, p.others, last)
}

// judge gives each planned set its placements, and returns those that have too few.
func (p *planner) judge(grown grow.Result) (short []*set) {
	setOf := map[string]*set{}
	for _, s := range p.sets {
		if s.placed, s.undecided = nil, false; s.planned != nil {
			setOf[s.id()] = s
		}
	}
	for _, placed := range grown.Placed {
		if s := setOf[placed.Pod.Gang]; s != nil {
			s.placed = append(s.placed, placed)
		}
	}
	for _, b := range grown.Batches {
		if s := setOf[b.Pods[0].Gang]; s != nil && b.Left() > 0 {
			s.undecided = s.undecided || b.TimedOut || b.Held != nil && b.Held.Check == plan.CheckSettling
		}
	}
	for _, s := range p.sets {
		if s.standing != committed && s.standing != admitted {
			continue
		}
		// Nodes that are paid for are not given back for want of time to look.
		if count := s.count(s.placed); count >= s.need {
			s.undecided = false
		} else if !s.undecided || s.standing == admitted {
			s.noteFailure(p.failureOf(s, count, s.domain, s.planned, grown))
			short = append(short, s)
		}
	}
	return short
}

// standing is whether a set takes part in the plan.
type standing int

const (
	// established sets need no judging: a gang that runs, or a request that is booked.
	established standing = iota
	// committed sets have nodes that were ordered for them, and go into the plan untried.
	committed
	// candidate sets are yet to be tried alone, and admitted ones have passed.
	candidate
	admitted
	// excluded sets get no room in this plan.
	excluded
)

// set is one all-or-nothing set of pods.
type set struct {
	// report has its kind and name from the start, and its state once that is known.
	report  plan.Gang
	subject operation.Subject
	created time.Time
	// pods have no node yet, and need of them must get one together.
	pods []demand.Pod
	need int
	// key is that of a topology constraint, and domain its value. fixed says that running pods have chosen it.
	key, domain string
	fixed       bool
	// noRetry fails a request at its first refusal.
	noRetry bool
	// bookedUntil is how long the nodes that its pods are planned onto are kept for them.
	bookedUntil time.Time

	standing standing
	// operation is zero unless nodes have been ordered for it.
	operation operation.Operation
	// tried holds the domains in which the whole plan left it short, and failure is the attempt that came closest.
	tried   []string
	failure *failure

	// planned are its pods as growth was given them, and placed what it made of them.
	planned []demand.Pod
	placed  []provision.Placement
	// undecided is set if growth put some of its pods off.
	undecided bool
}

// setBack answers a plan that left the set short.
func (s *set) setBack(mayRetry bool) {
	s.tried, s.standing = append(s.tried, s.domain), excluded
	if mayRetry && s.key != "" && !s.fixed {
		s.standing = candidate
	}
}

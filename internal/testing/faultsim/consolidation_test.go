package faultsim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

const (
	replacementsSave invariant = "a replacement costs less than what it replaces"
	nodeBudgetKept   invariant = "consolidation keeps to --disruption-budget"
	replacementsEnd  invariant = "no replacement is left open"
)

const replacementOrders = "a replacement orders nodes"

// replacementLife is how long one may stay open once the faults have stopped.
const replacementLife = 15 * time.Minute

// consolidationWatch follows a run with --consolidate.
type consolidationWatch struct {
	*simulation
	// budget is how many nodes may be drained at once, and 0 if plain scale-down drains some too.
	budget int
	// draining holds the nodes that have had an eviction since they were closed.
	draining sets.Set[string]
	// steps has the replacement that an order is a step of, and known each by its ID and start.
	steps map[sentOrder]*replacement
	known map[string]*replacement
	// openSince is for the replacements in the saved memory.
	openSince map[operation.ID]time.Time
}

type sentOrder struct {
	at    time.Time
	group string
}

// replacement has the world's own prices, of the nodes that go and of the machines that the cloud was asked for.
type replacement struct{ before, after float64 }

func consolidation() feature {
	calm := func(change func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			only(nil, nil)(s)
			s.options.Planner.Shrink.Consolidation.Budgets = nil
			change(s)
		}
	}
	return feature{
		name: "consolidation", oneIn: 3, begin: beginConsolidation,
		safeguards: map[string]sabotage{
			"the disruption budget": {breaks: nodeBudgetKept, prepare: calm(func(s *simulation) { s.options.Drain.MaxDrains = 3 })},
			"choosing by price": {breaks: replacementsSave, prepare: calm(func(s *simulation) {
				s.options.Planner.Grow.Expanders = []provision.Expander{provision.Priority}
				s.ExpanderPriorities = fmt.Sprintf("2: [%s]\n1: ['.*']", s.Groups[len(s.Groups)-1].Name)
			})},
		},
	}
}

// beginConsolidation leaves all drains to consolidation in half of the runs, so that its budget can be checked.
func beginConsolidation(s *simulation, dice *rand.Rand) {
	w := &consolidationWatch{simulation: s, draining: sets.New[string](), steps: map[sentOrder]*replacement{}, known: map[string]*replacement{}}
	config, nodes := &s.options.Planner.Shrink, 1+dice.IntN(3)
	config.Consolidation.Enabled, config.Consolidation.DrainParallelism = true, s.options.Drain.MaxDrains
	config.Consolidation.Budgets = []shrink.DisruptionBudget{must(shrink.ParseDisruptionBudget(fmt.Sprint("nodes=", nodes)))}
	if dice.IntN(2) == 0 {
		config.UtilizationThreshold, config.IgnoreDaemonSets, w.budget = 0, true, nodes
	}
	if dice.IntN(3) == 0 && !s.options.Planner.Grow.Steer {
		s.steer()
	}
	s.onSend, s.onWrite, s.onStep = append(s.onSend, w.send), append(s.onWrite, w.write), append(s.onStep, w.step)
	// Its nodes are not for pods that lack room.
	s.excuses = append(s.excuses, func(order worldtest.Call) bool { return w.steps[sentOrder{order.Sent, order.Name}] != nil })
}

// saved returns the operations that a successor would find.
func (s *simulation) saved() operation.Set {
	if saved := s.ConfigMap(s.options.MemoryConfigMap); saved != nil {
		return must(planner.DecodeMemory([]byte(saved.Data["memory.json"]))).Operations
	}
	return operation.Set{}
}

// send asks the saved memory what an order is for, since it is saved before it is sent.
func (w *consolidationWatch) send(call worldtest.Call) {
	if call.Verb != worldtest.IncreaseSize {
		return
	}
	saved := w.saved()
	for _, order := range saved.Of(operation.Order, operation.Sent) {
		parent, isStep := saved.Get(order.Parent)
		if !isStep || order.Group != call.Name || order.Resize.Add != call.Count {
			continue
		}
		key := fmt.Sprint(parent.ID, "@", parent.Began.UnixNano())
		if w.known[key] == nil {
			w.known[key] = &replacement{}
			for _, old := range parent.Nodes {
				// A stale cache may show a node that is gone, so this goes by its name.
				group, _, _ := strings.Cut(old.Name, "-")
				w.known[key].before += w.Group(group).Price
			}
		}
		w.steps[sentOrder{call.Sent, call.Name}] = w.known[key]
	}
}

func (w *consolidationWatch) write(call worldtest.Call) {
	if r := w.steps[sentOrder{call.Sent, call.Name}]; r != nil && call.Verb == worldtest.IncreaseSize {
		w.counts[replacementOrders]++
		if r.after += float64(call.Count) * w.Group(call.Name).Price; r.after >= r.before {
			w.judge.fail(replacementsSave, "%s: that makes %g an hour, in place of %g", call, r.after, r.before)
		}
	}
	if pod := w.Pod(call.Name); call.Verb == worldtest.Evict && w.budget > 0 && pod != nil && !cluster.BelongsToNode(pod) {
		w.draining.Insert(pod.Spec.NodeName)
		if w.forgetEndedDrains(); len(w.draining) > w.budget {
			w.judge.fail(nodeBudgetKept, "%s: %v are being drained, with a budget of %d", call, sets.List(w.draining), w.budget)
		}
	}
}

func (w *consolidationWatch) forgetEndedDrains() {
	for name := range w.draining {
		if node := w.Node(name); node == nil || !isBeingRemoved(node) || len(w.Tenants(name)) == 0 {
			w.draining.Delete(name)
		}
	}
}

func (w *consolidationWatch) step() {
	if w.forgetEndedDrains(); w.stormy() {
		return
	}
	open := map[operation.ID]time.Time{}
	for _, o := range w.saved().Of(operation.Replace) {
		if open[o.ID], w.judge.restlessAt = time.Now(), time.Now(); !w.openSince[o.ID].IsZero() {
			open[o.ID] = w.openSince[o.ID]
		}
		if time.Since(open[o.ID]) > replacementLife {
			w.judge.fail(replacementsEnd, "%+v", o)
		}
	}
	w.openSince = open
}

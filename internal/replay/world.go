package replay

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
)

const (
	tick = time.Second
	// longestWarmUp ends the wait for an input that never comes to rest.
	longestWarmUp = time.Hour
	// updaterPeriod is how often the VPA's recommender and updater run.
	updaterPeriod = time.Minute
)

// world is one run: a cluster, the cloud under it, and Tandem's memory of both.
type world struct {
	*setting
	state   *cluster.State
	mode    hpa.Mode
	memory  planner.Memory
	history hpa.History
	cloud

	// unsettled is set when controllers or the scheduler may have work.
	unsettled bool
	nextPlan  time.Time
	// starting pods are bound and not yet ready, in the order they will be.
	starting      []*corev1.Pod
	deletionCosts map[string]int32
	// followers are the events whose VPA follows usage.
	followers []Event

	census   census
	score    score
	played   []plan.ReplayEvent
	findings map[findingKey]plan.Finding
}

type findingKey struct {
	code   plan.FindingCode
	object string
}

func (s *setting) newWorld(mode hpa.Mode) *world {
	w := &world{
		setting: s, state: ownLists(s.initial), mode: mode, unsettled: true,
		deletionCosts: map[string]int32{}, played: []plan.ReplayEvent{}, findings: map[findingKey]plan.Finding{},
	}
	w.openCloud()
	return w
}

func (w *world) run(ctx context.Context) error {
	if err := w.warmUp(ctx); err != nil {
		return err
	}
	w.agePods()
	w.state.Autoscalers = []*hpa.Autoscaler{w.load.startingAutoscaler(w.census.replicas)}
	w.score, w.nextPlan = w.newScore(), w.state.Now
	period := w.config.Demand.HPA.Period(w.load.autoscaler).Round(tick)
	for elapsed := time.Duration(0); elapsed < w.options.Duration; elapsed += tick {
		w.playEvents(elapsed)
		if elapsed%updaterPeriod == 0 {
			w.followUsage(elapsed)
			if err := w.resizePods(); err != nil {
				return err
			}
		}
		if err := w.advance(ctx); err != nil {
			return err
		}
		if elapsed%period == 0 {
			w.autoscale(elapsed)
		}
		if err := w.settle(); err != nil {
			return err
		}
		if !w.state.Now.Before(w.nextPlan) {
			w.readMetrics(elapsed)
			w.carryOut(w.decide())
		}
		w.record(elapsed)
		w.state.Now = w.state.Now.Add(tick)
	}
	return nil
}

// warmUp gives the input's own pods their nodes, unscored and with replicas held,
// so that manifests alone start as a running cluster.
func (w *world) warmUp(ctx context.Context) error {
	for end := w.state.Now.Add(longestWarmUp); w.state.Now.Before(end); w.state.Now = w.state.Now.Add(tick) {
		if err := w.advance(ctx); err != nil {
			return err
		}
		if w.census.pending > 0 && !w.state.Now.Before(w.nextPlan) {
			p := w.decide()
			p.ScaleDowns = nil
			w.carryOut(p)
			if len(p.ScaleUps) == 0 && len(w.launches) == 0 && len(w.starting) == 0 && !w.awaitsDelay() {
				return nil
			}
		}
		if w.census.pending == 0 && len(w.launches) == 0 && len(w.starting) == 0 {
			return nil
		}
	}
	return nil
}

// agePods ends the start-up of the pods that the warm-up made, during which an autoscaler distrusts their cpu.
func (w *world) agePods() {
	for i, pod := range w.state.Pods {
		if isReady(pod) {
			w.state.Pods[i] = with(pod, func(p *corev1.Pod) { p.Status = longReady(p.Status, w.state.Now) })
		}
	}
	w.takeCensus()
}

func (w *world) awaitsDelay() bool {
	return w.state.Now.Sub(w.initial.Now) < w.config.Demand.NewPodScaleUpDelay
}

// advance lets the cloud, the kubelets, the controllers and the scheduler catch up with the clock.
func (w *world) advance(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.launchMachines()
	w.bootMachines()
	w.startPods()
	return w.settle()
}

func (w *world) readMetrics(elapsed time.Duration) {
	w.state.Readings = map[string]hpa.Readings{w.load.autoscaler.Key(): w.load.readings(elapsed, w.state.Now, w.census.own)}
}

// autoscale stands for whichever controller drives the autoscaler, alike in both runs.
func (w *world) autoscale(elapsed time.Duration) {
	w.readMetrics(elapsed)
	in := cluster.NewIndex(w.state).AutoscalerInputs()[0]
	d, history := hpa.Decide(in, w.history, w.config.Demand.HPA)
	w.history = history
	if d.Desired != d.Current {
		w.scaleTo(d.Desired)
		w.history = history.Scaled(d.Current, d.Desired, w.state.Now)
	}
	w.state.Autoscalers[0] = with(in.Autoscaler, func(a *hpa.Autoscaler) { a.Status, _ = d.Outcome(nil) })
	// The stock controller's writes reach the planner only through the status.
	if d.Desired != d.Current && w.mode.Drives(in.Autoscaler) {
		w.remember(planner.Scaled{Autoscaler: in.Autoscaler.Key(), From: d.Current, To: d.Desired, At: w.state.Now})
	}
}

func (w *world) decide() *plan.Plan {
	config := w.config
	config.Demand.HPA.Mode = w.mode
	var p *plan.Plan
	p, w.memory = planner.Decide(w.state, w.memory, config)
	w.nextPlan = w.state.Now.Add(w.options.ScanInterval)
	for _, finding := range p.Findings {
		// The metrics are the replay's own, and missing only while no pod is ready.
		if key := (findingKey{finding.Code, finding.Object}); w.findings[key].Code == "" && finding.Code != plan.MetricUnavailable {
			w.findings[key] = finding
		}
	}
	return p
}

// carryOut does what the controller would, except that a drain takes no time.
func (w *world) carryOut(p *plan.Plan) {
	for _, repair := range p.Repairs {
		w.observation(repair.NodeGroup).TargetSize -= repair.Count
		w.remember(planner.Repaired{Repair: repair, At: w.state.Now})
	}
	for _, order := range p.ScaleUps {
		w.order(order)
	}
	for _, cost := range p.DeletionCosts {
		w.deletionCosts[cost.Pod] = cost.Cost
	}
	drains := 0
	for _, down := range slices.DeleteFunc(slices.Clone(p.ScaleDowns), func(d plan.ScaleDown) bool { return d.After > 0 }) {
		// One drain a plan, so that the next sees its pods moved and the budgets spent.
		if len(down.Moves) > 0 {
			if drains++; drains > 1 {
				continue
			}
		}
		w.score.run.Evictions += len(down.Moves)
		w.removeNode(down.Node)
		w.observation(down.NodeGroup).TargetSize--
		w.remember(planner.NodeRemoved{Node: down.Node, Group: down.NodeGroup, At: w.state.Now})
	}
}

func (w *world) remember(outcome planner.Outcome) {
	w.memory = planner.Record(w.memory, outcome, w.config)
}

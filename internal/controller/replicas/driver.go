// Package replicas drives autoscalers: it writes their targets' replicas and
// their own status. It keeps its own time, so that a slow plan or a cloud
// outage never stalls replicas.
package replicas

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/metrics"
)

// tick is the shortest period. Decisions are dated at whole ticks, so that a
// policy whose period equals the sync period allows a step at every sync.
const tick = time.Second

// smallestJump is beyond the drift of a wall clock between two ticks.
const smallestJump = 5 * time.Second

// Options say how to drive.
type Options struct {
	Config hpa.Config
	// DryRun logs what would be written, and writes nothing.
	DryRun bool
}

// Dependencies are what a Driver works with.
type Dependencies struct {
	// Cached gives the cluster's objects without I/O. It is called every second.
	Cached func() *cluster.State
	API    *metrics.Client
	// Events and Registry may be nil.
	Events   record.EventRecorder
	Registry prometheus.Registerer
	// Now is the wall clock. Nil means the real one.
	Now func() time.Time
}

// Driver is the loop. Its methods are safe for concurrent use, but only one Run may be under way.
type Driver struct {
	options   Options
	deps      Dependencies
	writer    *writer
	telemetry *telemetry

	mu      sync.Mutex
	entries map[string]*entry
}

// entry is an autoscaler's place in the schedule.
type entry struct {
	uid        types.UID
	generation int64
	due        time.Time
	// While busy, a sync has a copy of memory and will replace it.
	busy   bool
	memory memory
	// jumped is how far the clock has jumped since that copy was made.
	jumped time.Duration
}

// New makes a Driver and registers its Prometheus metrics.
func New(options Options, deps Dependencies) (*Driver, error) {
	if deps.Now == nil {
		deps.Now = time.Now
	}
	d := &Driver{options: options, deps: deps, writer: newWriter(deps.API), entries: map[string]*entry{}}
	d.telemetry = newTelemetry(d.latest)
	if deps.Registry != nil {
		if err := deps.Registry.Register(d.telemetry); err != nil {
			return nil, fmt.Errorf("registering the autoscalers' metrics: %w", err)
		}
	}
	return d, nil
}

// Restore starts over from saved histories. Call it before Run.
func (d *Driver) Restore(histories hpa.Histories) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.entries = make(map[string]*entry, len(histories))
	for key, history := range histories {
		history.InDoubt = true
		d.entries[key] = &entry{memory: memory{history: history.Resumed(d.deps.Now())}}
	}
}

// Histories gives those of the driven autoscalers, to plan with and to save.
func (d *Driver) Histories() hpa.Histories {
	d.mu.Lock()
	defer d.mu.Unlock()
	histories := make(hpa.Histories, len(d.entries))
	for key, e := range d.entries {
		if e.memory.outlook != nil {
			histories[key] = e.memory.history
		}
	}
	return histories
}

// Run drives until ctx ends. Once it has returned, nothing more is written.
func (d *Driver) Run(ctx context.Context) {
	var syncs sync.WaitGroup
	defer syncs.Wait()
	// Round drops the monotonic reading, so that wall is the wall clock alone.
	wall, read := d.deps.Now().Round(0), time.Now()
	for ctx.Err() == nil {
		expected := wall.Add(time.Since(read))
		if wall, read = d.deps.Now().Round(0), time.Now(); wall.Sub(expected).Abs() >= smallestJump {
			d.shift(wall.Sub(expected).Round(tick))
		}
		now := wall.Truncate(tick)
		d.startDue(ctx, now, &syncs)
		select {
		case <-ctx.Done():
		case <-time.After(min(tick, now.Add(tick).Sub(d.deps.Now()))):
		}
	}
}

// shift moves the histories along with a clock that has jumped, so that no stabilisation window ends early.
func (d *Driver) shift(by time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		e.memory.history, e.jumped = e.memory.history.Shifted(by), e.jumped+by
	}
}

// startDue gives each due autoscaler its own goroutine, so that none waits for another's adapter.
func (d *Driver) startDue(ctx context.Context, now time.Time, syncs *sync.WaitGroup) {
	var due map[*hpa.Autoscaler]memory
	defer func() {
		survive(ctx, recover())
		// Those that a panic kept from starting would otherwise stay busy for ever.
		for a, m := range due {
			d.release(a, m, false)
		}
	}()
	state := *d.deps.Cached()
	due, scales := d.claimDue(state.Autoscalers, now)
	if len(due) == 0 {
		return
	}
	state.Now, state.Scales = now, scales
	state.Autoscalers = neighbours(state.Autoscalers, due)
	var inputs []hpa.Input
	for _, in := range cluster.NewIndex(&state).AutoscalerInputs() {
		if _, isDue := due[in.Autoscaler]; isDue {
			// In a live cluster, no pods means no pods.
			in.Target.AssumedReady = 0
			inputs = append(inputs, in)
		}
	}
	round := d.deps.API.NewRound(inputs, state.Pods)
	for _, in := range inputs {
		s := &syncer{driver: d, round: round, in: in, memory: due[in.Autoscaler]}
		delete(due, in.Autoscaler)
		syncs.Go(func() {
			again := false
			defer func() {
				if survive(ctx, recover()) {
					// The replicas may have been written.
					s.memory.history.InDoubt = true
				}
				d.release(in.Autoscaler, s.memory, again)
			}()
			again = s.run(ctx)
		})
	}
}

// survive logs a recovered panic, if there was one. One autoscaler must not take the process down.
func survive(ctx context.Context, cause any) (panicked bool) {
	if cause == nil {
		return false
	}
	klog.FromContext(ctx).Error(fmt.Errorf("panic: %v", cause), "Recovered from a panic while driving replicas; please report it", "stack", string(debug.Stack()))
	return true
}

// neighbours are the autoscalers that share a namespace with a due one, and so could be its rivals.
func neighbours(all []*hpa.Autoscaler, due map[*hpa.Autoscaler]memory) []*hpa.Autoscaler {
	namespaces := map[string]bool{}
	for a := range due {
		namespaces[a.Namespace] = true
	}
	var out []*hpa.Autoscaler
	for _, a := range all {
		if namespaces[a.Namespace] {
			out = append(out, a)
		}
	}
	return out
}

// claimDue marks the due autoscalers busy and forgets those that are gone. It
// also gives the last scale read of each target that the caches do not hold.
func (d *Driver) claimDue(autoscalers []*hpa.Autoscaler, now time.Time) (map[*hpa.Autoscaler]memory, map[string]cluster.Scale) {
	d.mu.Lock()
	defer d.mu.Unlock()
	due, scales, present := map[*hpa.Autoscaler]memory{}, map[string]cluster.Scale{}, map[string]bool{}
	for _, a := range autoscalers {
		if !d.options.Config.Mode.Drives(a) || a.DeletionTimestamp != nil {
			continue
		}
		key := a.Key()
		e := d.entries[key]
		if e == nil || (e.uid != "" && e.uid != a.UID) {
			e = &entry{}
			d.entries[key] = e
		}
		e.uid, present[key] = a.UID, true
		if e.memory.scale != nil {
			scales[key] = *e.memory.scale
		}
		// A wait longer than the period means that the period was shortened, or the clock set back.
		period := d.options.Config.Period(a)
		if wait := e.due.Sub(now); !e.busy && (wait <= 0 || wait > period || e.generation != a.Generation) {
			e.busy, e.due, e.generation = true, now.Add(period), a.Generation
			due[a], e.jumped = e.memory, 0
		}
	}
	maps.DeleteFunc(d.entries, func(key string, e *entry) bool { return !present[key] && !e.busy })
	return due, scales
}

func (d *Driver) release(a *hpa.Autoscaler, m memory, again bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[a.Key()]; e != nil && e.busy && e.uid == a.UID {
		m.history = m.history.Shifted(e.jumped)
		e.busy, e.memory = false, m
		if again {
			e.due = time.Time{}
		}
	}
}

func (d *Driver) latest() []outlook {
	d.mu.Lock()
	defer d.mu.Unlock()
	var outlooks []outlook
	for _, e := range d.entries {
		if e.memory.outlook != nil {
			outlooks = append(outlooks, *e.memory.outlook)
		}
	}
	return outlooks
}

package faultsim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/controller/leader"
	"github.com/tandem/tandem/internal/controller/replicas"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// simulation is one seed's run. The world's lock guards all of it.
type simulation struct {
	*worldtest.World
	seed    uint64
	random  *rand.Rand
	options controller.Options
	weather weather
	judge   judge
	// sabotage is the zero value unless a safeguard is to be defeated.
	sabotage sabotage

	hooks

	// uniform is set if all pods and all nodes are of one size, and no pod has a rule.
	uniform    bool
	autoscaled *worldtest.Workload
	load       int
	calmAt     time.Time
	// disturbedUntil is the end of the last thing, other than a removal, that may leave a pod without a node.
	disturbedUntil time.Time

	replicas map[string]*replica
	story    []string
	faults   map[fault]int
	// counts say how often what else a check relies on has happened.
	counts map[string]int
}

// replica is a running controller.
type replica struct {
	*worldtest.Process
	stop context.CancelFunc
	// cutOffUntil is when it can reach the Lease again.
	cutOffUntil time.Time
}

// outcome is what a run leaves behind.
type outcome struct {
	// violation is the first, or nil.
	violation *violation
	story     []string
	faults    map[fault]int
	counts    map[string]int
	writes    []worldtest.Call
}

func simulate(t *testing.T, seed uint64, sabotage sabotage) (result outcome) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{
			World: worldtest.New(), seed: seed, random: rand.New(rand.NewPCG(seed, 0)), sabotage: sabotage,
			calmAt: time.Now().Add(stormTime), replicas: map[string]*replica{}, faults: map[fault]int{}, counts: map[string]int{},
		}
		s.options, s.weather = options(s.random), newWeather(s.random)
		if seed%4 == 3 {
			s.steer()
		}
		s.populate()
		s.beginFeatures()
		s.judge = newJudge(s)
		s.judge.takeStock()
		s.Meddle, s.Before = s.meddle, s.judge.beforeWrite
		if sabotage.prepare != nil {
			sabotage.prepare(s)
		}

		ctx, stop := context.WithCancel(t.Context())
		var pods sync.WaitGroup
		for i, name := range []string{"a", "b"} {
			pods.Go(func() { s.keepRunning(ctx, t, name, time.Duration(i)*time.Second) })
		}
		// Off the whole second, where the world's steps would race the replicas driver's.
		time.Sleep(377 * time.Millisecond)
		for !s.advance() {
			time.Sleep(worldtest.StepTime)
		}
		s.Do(func() {
			result = outcome{s.judge.violation, slices.Sorted(slices.Values(s.story)), s.faults, maps.Clone(s.counts), slices.Clone(s.Writes)}
			s.Meddle, s.Before = nil, nil
		})
		stop()
		pods.Wait()
	})
	return result
}

// advance moves the world on by a step, and reports whether the run is over.
func (s *simulation) advance() (over bool) {
	s.Do(func() {
		if s.stormy() {
			s.stir()
		} else if s.weather.raging {
			s.calmDown()
		}
		s.Step()
		over = s.judge.afterStep() || s.judge.violation != nil
	})
	return over
}

// disturb notes something that may call for an order, now and for a while.
func (s *simulation) disturb(lasts time.Duration) {
	if until := time.Now().Add(lasts); until.After(s.disturbedUntil) {
		s.disturbedUntil = until
	}
}

func (s *simulation) excused(order worldtest.Call) bool {
	return slices.ContainsFunc(s.excuses, func(excuse func(worldtest.Call) bool) bool { return excuse(order) })
}

func (s *simulation) stormy() bool { return time.Now().Before(s.calmAt) }

// keepRunning restarts a replica whenever it ends, as a kubelet would.
func (s *simulation) keepRunning(ctx context.Context, t *testing.T, pod string, delay time.Duration) {
	time.Sleep(delay)
	for life := 1; ctx.Err() == nil; life++ {
		name := fmt.Sprint(pod, life)
		running, stop := context.WithCancel(klog.NewContext(ctx, s.logger(name)))
		r := &replica{stop: stop}
		s.Do(func() {
			r.Process = s.NewProcess(name)
			r.Distort, s.replicas[name] = s.sabotage.distortion(s), r
		})
		if err := s.runController(running, r.Process); err != nil && !errors.Is(err, leader.ErrLost) {
			t.Errorf("seed %d: %s: %v", s.seed, name, err)
		}
		stop()
		s.Do(func() { r.Dead = true; delete(s.replicas, name) })
		time.Sleep(5 * time.Second)
	}
}

func (s *simulation) runController(ctx context.Context, p *worldtest.Process) error {
	o := s.options
	o.Leader.Identity = p.Name
	deps := controller.Dependencies{Client: p.Client(), Source: p, Provider: p.Provider(), Requests: p.Requests(), Now: p.Now, Events: &telemetry.Events{}}
	if s.autoscaled != nil {
		api, err := metrics.NewClient(p.RESTConfig())
		if err != nil {
			return err
		}
		if deps.Replicas, err = replicas.New(replicas.Options{Config: autoscalerConfig()}, replicas.Dependencies{Cached: p.Cached, API: api}); err != nil {
			return err
		}
	}
	c, err := controller.New(o, deps)
	if err != nil {
		return err
	}
	return c.Run(ctx)
}

// logger fails the run on a panic that the controller survived, and for a single seed adds its log to the story.
func (s *simulation) logger(name string) logr.Logger {
	return logr.New(panicWatch{s: s, LogSink: funcr.New(func(_, line string) {
		if showLogs() {
			s.Do(func() { s.note("%s logs %s", name, line) })
		}
	}, funcr.Options{}).GetSink()})
}

func showLogs() bool { return *seedCount == 1 }

type panicWatch struct {
	logr.LogSink
	s *simulation
}

func (w panicWatch) Enabled(level int) bool { return showLogs() && level == 0 }

func (w panicWatch) Error(err error, message string, details ...any) {
	if slices.Contains(details, "stack") {
		w.s.Do(func() { w.s.judge.fail(noPanic, "%v: %v", err, details) })
	}
	if showLogs() {
		w.LogSink.Error(err, message, details...)
	}
}

func (s *simulation) note(format string, args ...any) {
	s.story = append(s.story, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

// leader returns the running replica that holds the Lease, or nil.
func (s *simulation) leader() *replica { return s.replicas[s.Holder()] }

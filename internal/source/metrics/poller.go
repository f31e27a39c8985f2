package metrics

import (
	"context"
	"slices"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

// keepLate is how long an answer still serves while its successor is awaited.
const keepLate = time.Minute

// Poller keeps metrics fresh for planning, without letting a slow adapter hold
// up the plan. It is safe for concurrent use.
type Poller struct {
	client   *Client
	config   hpa.Config
	patience time.Duration

	// Requests may outlive the Fill that made them, so they end with Close.
	lifetime context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	scales   polls[cluster.Scale]
	readings polls[hpa.Readings]
	// external metrics are asked apart, since each request may reach a system outside the cluster.
	external polls[hpa.Readings]
}

// NewPoller makes a Poller whose Fill waits at most patience for scales, and as long for metrics.
func NewPoller(client *Client, config hpa.Config, patience time.Duration) *Poller {
	lifetime, stop := context.WithCancel(context.Background())
	return &Poller{client: client, config: config, patience: patience, lifetime: lifetime, stop: stop}
}

// Close ends the requests that are under way.
func (p *Poller) Close() {
	p.stop()
	p.running.Wait()
}

// Fill sets state.Scales and state.Readings. An answer that is late serves a
// later call. Until then the last one does, or else the autoscaler's status.
func (p *Poller) Fill(ctx context.Context, state *cluster.State) { p.fill(ctx, state, p.statusServes) }

// FillOnce is Fill for a single look. It asks for every metric, since nothing shows that a status is being kept up.
func (p *Poller) FillOnce(ctx context.Context, state *cluster.State) {
	p.fill(ctx, state, func(*hpa.Autoscaler) bool { return false })
}

// statusServes reports whether an autoscaler's external metrics are taken from its status. KEDA queries its
// backend for each request and counts failures towards its fallback, and a driven autoscaler is asked for already.
func (p *Poller) statusServes(a *hpa.Autoscaler) bool {
	return len(a.Status.Conditions) > 0 && (cluster.ScaledObjectOf(a) != "" || p.config.Mode.Drives(a))
}

func isExternal(m hpa.MetricSpec) bool { return m.External != nil }

func isInternal(m hpa.MetricSpec) bool { return m.External == nil }

func (p *Poller) fill(ctx context.Context, state *cluster.State, statusServes func(*hpa.Autoscaler) bool) {
	var scales []question[cluster.Scale]
	for _, a := range state.Autoscalers {
		if p.wants(a) && state.NeedsScale(a) {
			scales = append(scales, question[cluster.Scale]{
				key: a.Key(), about: subject{a.Generation, a.UID},
				ask: func() cluster.Scale { return ScaleOf(p.client.Scale(p.lifetime, a)) },
			})
		}
	}
	p.await(ctx, p.scales.start(p, scales))
	state.Scales = p.scales.answers()

	var inputs []hpa.Input
	if slices.ContainsFunc(state.Autoscalers, p.wants) {
		inputs = slices.DeleteFunc(cluster.NewIndex(state).AutoscalerInputs(), func(in hpa.Input) bool {
			return in.Target.Error != "" || !p.wants(in.Autoscaler) || paused(in)
		})
	}
	round := p.client.NewRound(inputs, state.Pods)
	var internal, external []question[hpa.Readings]
	for _, in := range inputs {
		a := in.Autoscaler
		q := question[hpa.Readings]{key: a.Key(), about: subject{a.Generation, a.UID}, replicas: in.Target.Replicas}
		if slices.ContainsFunc(a.Spec.Metrics, isInternal) {
			q.freshFor, q.ask = p.config.Period(a)/2, func() hpa.Readings { return round.readSome(p.lifetime, in, isInternal) }
			internal = append(internal, q)
		}
		if slices.ContainsFunc(a.Spec.Metrics, isExternal) && !statusServes(a) {
			q.freshFor, q.ask = p.config.Period(a), func() hpa.Readings { return round.readSome(p.lifetime, in, isExternal) }
			q.rationed, q.statusIsCurrent = true, a.Status.DesiredReplicas == in.Target.Replicas && len(a.Status.CurrentMetrics) > 0
			external = append(external, q)
		}
	}
	p.await(ctx, slices.Concat(p.readings.start(p, internal), p.external.start(p, external)))
	state.Readings = p.readings.answers()
	for key, readings := range p.external.answers() {
		joined := slices.Clone(readings)
		for i, other := range state.Readings[key] {
			if other.Error != "" || other.Pods != nil || other.Total != nil {
				joined[i] = other
			}
		}
		state.Readings[key] = joined
	}
}

func (p *Poller) await(ctx context.Context, requests []chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, p.patience)
	defer cancel()
	for _, done := range requests {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// wants is false for a native autoscaler in ModeOff, which matters only as a rival.
func (p *Poller) wants(a *hpa.Autoscaler) bool { return p.config.Mode != hpa.ModeOff || !a.Native() }

// ScaleOf turns the result of Client.Scale into an entry of State.Scales.
func ScaleOf(scale *autoscalingv1.Scale, err error) cluster.Scale {
	if err != nil {
		return cluster.Scale{Error: err.Error()}
	}
	return cluster.Scale{Replicas: scale.Spec.Replicas, StatusReplicas: scale.Status.Replicas, Selector: scale.Status.Selector}
}

// subject identifies a spec. An answer about another one is of no use.
type subject struct {
	generation int64
	uid        types.UID
}

type question[T any] struct {
	key   string
	about subject
	// The last answer is reused for freshFor, unless replicas has changed:
	// then the stock controller has seen something new.
	replicas int32
	freshFor time.Duration
	// A rationed question waits for its time even then. If the status tells of that change, it serves meanwhile.
	rationed, statusIsCurrent bool
	ask                       func() T
}

type poll[T any] struct {
	about    subject
	replicas int32
	asked    time.Time
	answered time.Time
	answer   T
	pending  bool
	// overtaken is set while the status is newer than the answer.
	overtaken bool
	// slow is set if the last answer took too long to be worth waiting for.
	slow bool
}

// polls has at most one request under way for each key.
type polls[T any] struct {
	mu    sync.Mutex
	byKey map[string]*poll[T]
}

func (ps *polls[T]) answers() map[string]T {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	answers := make(map[string]T, len(ps.byKey))
	for key, last := range ps.byKey {
		if !last.answered.IsZero() && !last.overtaken && (!last.pending || time.Since(last.answered) < keepLate) {
			answers[key] = last.answer
		}
	}
	return answers
}

// start asks what is due, forgets what is no longer asked, and gives the requests to wait for.
func (ps *polls[T]) start(p *Poller, questions []question[T]) (awaited []chan struct{}) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	known := ps.byKey
	ps.byKey = make(map[string]*poll[T], len(questions))
	for _, q := range questions {
		last := known[q.key]
		if last == nil || last.about != q.about {
			last = &poll[T]{about: q.about}
		}
		ps.byKey[q.key] = last
		if last.pending || (last.replicas == q.replicas || q.rationed) && time.Since(last.asked) < q.freshFor {
			last.overtaken = last.overtaken || last.replicas != q.replicas && q.statusIsCurrent
			continue
		}
		last.pending, last.asked, last.replicas = true, time.Now(), q.replicas
		done := make(chan struct{})
		if !last.slow {
			awaited = append(awaited, done)
		}
		p.running.Go(func() {
			defer close(done)
			answer := q.ask()
			ps.mu.Lock()
			defer ps.mu.Unlock()
			last.answer, last.answered, last.pending, last.overtaken = answer, time.Now(), false, false
			last.slow = time.Since(last.asked) > p.patience
		})
	}
	return awaited
}

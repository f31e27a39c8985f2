package hpa

import (
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

// behavior turns a proposal into the count to set now.
type behavior struct {
	// configured is false without spec.behavior. That is not the same as its
	// defaults: the stock controller then follows older, simpler rules.
	configured     bool
	up, down       rules
	floor, ceiling int32
}

// rules govern one direction.
type rules struct {
	window    time.Duration
	tolerance float64
	selection autoscalingv2.ScalingPolicySelect
	policies  []autoscalingv2.HPAScalingPolicy
}

// step is one application of a behavior.
type step struct {
	stabilized, desired int32
	// held and limit are the reasons of the AbleToScale and ScalingLimited conditions.
	held, limit string
}

func behaviorOf(a *Autoscaler, cfg Config) behavior {
	b := behavior{
		up:    rules{tolerance: cfg.Tolerance},
		down:  rules{tolerance: cfg.Tolerance, window: cfg.DownscaleStabilization},
		floor: a.MinReplicas(), ceiling: a.Spec.MaxReplicas,
	}
	if spec := a.Spec.Behavior; spec != nil {
		b.configured, b.up, b.down = true, b.up.overriddenBy(spec.ScaleUp), b.down.overriddenBy(spec.ScaleDown)
	}
	return b
}

func (r rules) overriddenBy(spec *autoscalingv2.HPAScalingRules) rules {
	if spec == nil {
		return r
	}
	if spec.StabilizationWindowSeconds != nil {
		r.window = seconds(*spec.StabilizationWindowSeconds)
	}
	if spec.Tolerance != nil {
		tolerance := *spec.Tolerance
		r.tolerance = tolerance.AsApproximateFloat64()
	}
	if spec.SelectPolicy != nil {
		r.selection = *spec.SelectPolicy
	}
	r.policies = spec.Policies
	return r
}

func (b behavior) tolerates(ratio float64) bool {
	return 1-b.down.tolerance <= ratio && ratio <= 1+b.up.tolerance
}

func (b behavior) longestWindow() time.Duration { return max(b.up.window, b.down.window) }

func (b behavior) bound(replicas int32) int32 { return max(b.floor, min(replicas, b.ceiling)) }

// apply stabilises and limits a proposal, and records it.
func (b behavior) apply(current, proposal int32, now time.Time, h History) (step, History) {
	s := step{stabilized: b.stabilize(current, proposal, now, h), held: reasonReadyForNewScale}
	switch {
	case s.stabilized == proposal:
	case b.configured && proposal >= current:
		s.held = reasonScaleUpStabilized
	default:
		s.held = reasonScaleDownStabilized
	}
	s.desired, s.limit = b.limit(current, s.stabilized, now, h)
	if current == 0 {
		s.desired = max(s.desired, b.floor)
	}
	return s, h.proposed(proposal, now, b.longestWindow())
}

func (b behavior) stabilize(current, proposal int32, now time.Time, h History) int32 {
	lowest, highest := proposal, proposal
	for _, m := range h.Highs {
		if age := m.age(now); age < b.down.window || (age == b.down.window && !b.configured) {
			highest = max(highest, m.Replicas)
		}
	}
	if !b.configured {
		return highest
	}
	for _, m := range h.Lows {
		if m.age(now) < b.up.window {
			lowest = min(lowest, m.Replicas)
		}
	}
	return min(max(current, lowest), highest)
}

func (b behavior) limit(current, wanted int32, now time.Time, h History) (int32, string) {
	switch {
	case !b.configured && wanted < b.floor:
		return b.floor, reasonTooFewReplicas
	case !b.configured:
		return b.capRise(wanted, replicasOf(max(2*float64(current), 4)))
	case wanted > current:
		return b.capRise(wanted, b.up.reach(rising, current, now, h))
	case wanted < current:
		return b.capFall(wanted, b.down.reach(falling, current, now, h))
	}
	return wanted, reasonWithinRange
}

func (b behavior) capRise(wanted, allowed int32) (int32, string) {
	switch {
	case wanted <= min(allowed, b.ceiling):
		return wanted, reasonWithinRange
	case allowed < b.ceiling:
		return allowed, reasonScaleUpLimit
	}
	return b.ceiling, reasonTooManyReplicas
}

func (b behavior) capFall(wanted, allowed int32) (int32, string) {
	switch {
	case wanted >= max(allowed, b.floor):
		return wanted, reasonWithinRange
	case allowed > b.floor:
		return allowed, reasonScaleDownLimit
	}
	return b.floor, reasonTooFewReplicas
}

// direction is the sign of a change.
type direction float64

const (
	rising  direction = 1
	falling direction = -1
)

// reach is the furthest count that the policies allow now.
func (r rules) reach(dir direction, current int32, now time.Time, h History) int32 {
	if r.selection == autoscalingv2.DisabledPolicySelect {
		return current
	}
	var chosen float64
	for i, policy := range r.policies {
		period := seconds(policy.PeriodSeconds)
		start := float64(current) - h.Added.within(period, now) + h.Removed.within(period, now)
		change := float64(dir) * (dir.allows(policy, start) - float64(current))
		if i == 0 || (change < chosen) == (r.selection == autoscalingv2.MinChangePolicySelect) {
			chosen = change
		}
	}
	return replicasOf(float64(current) + float64(dir)*max(chosen, 0))
}

// allows keeps the stock controller's floating-point error, by which 100
// replicas at 10% may grow to 111.
func (dir direction) allows(policy autoscalingv2.HPAScalingPolicy, start float64) float64 {
	value := float64(policy.Value)
	switch {
	case policy.Type == autoscalingv2.PodsScalingPolicy:
		return start + float64(dir)*value
	case dir == rising:
		return math.Ceil(start * (1 + value/100))
	}
	return math.Trunc(start * (1 - value/100))
}

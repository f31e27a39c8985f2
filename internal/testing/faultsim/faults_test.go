package faultsim

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// fault is a kind of trouble.
type fault string

// What can befall a call.
const (
	apiError        fault = "the API server fails a call"
	apiErrorAfter   fault = "the API server acts, then reports failure"
	apiHang         fault = "the API server is very slow"
	apiConflict     fault = "a write conflicts"
	cloudError      fault = "the cloud fails a call"
	cloudErrorAfter fault = "the cloud acts, then reports failure"
	cloudLost       fault = "a cloud call hangs and is lost"
	cloudLate       fault = "a cloud call hangs and lands late"
	cloudPartial    fault = "the cloud's reply is partial"
	cloudEmpty      fault = "the cloud's reply is empty"
	crashBefore     fault = "the process dies before a write"
	crashAfter      fault = "the process dies with a write under way"
)

// What can befall the world.
const (
	staleCache    fault = "the leader's caches go stale"
	clockJump     fault = "the leader's clock jumps"
	leaseCutOff   fault = "the leader cannot reach the Lease"
	shutdown      fault = "the leader is told to stop"
	stockChange   fault = "a group stops delivering"
	nodeVanishes  fault = "a machine vanishes"
	badMetric     fault = "the metric goes wrong"
	podSlipsIn    fault = "a pod is bound to a closed node"
	budgetTighten fault = "a budget tightens"
	cordon        fault = "an operator cordons a node"
)

func callFaults() []fault {
	return []fault{apiError, apiErrorAfter, apiHang, apiConflict, cloudError, cloudErrorAfter, cloudLost, cloudLate, cloudPartial, cloudEmpty, crashBefore, crashAfter}
}

func worldFaults() []fault {
	return []fault{staleCache, clockJump, leaseCutOff, shutdown, stockChange, nodeVanishes, badMetric, podSlipsIn, budgetTighten, cordon}
}

// weather is a seed's mix of faults. Each seed leaves about half of the kinds out,
// since with all of them at once the controller would seldom get far enough to do harm.
type weather struct {
	calls, world []fault
	// callRate is the chance of a fault in a call, and worldRate in a step.
	callRate, worldRate float64
	raging              bool
}

func newWeather(random *rand.Rand) weather {
	half := func(fault) bool { return random.IntN(2) == 0 }
	return weather{
		calls: slices.DeleteFunc(callFaults(), half), world: slices.DeleteFunc(worldFaults(), half),
		callRate: 0.01 + 0.07*random.Float64(), worldRate: 0.01 + 0.05*random.Float64(),
		raging: true,
	}
}

// diceFor makes a call's luck depend on the call alone, and not on the order in which goroutines run.
func (s *simulation) diceFor(call worldtest.Call) *rand.Rand {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(call.Process + "/" + call.Name + "/" + call.Verb.String()))
	return rand.New(rand.NewPCG(hash.Sum64()+s.seed, uint64(call.Sent.UnixNano())*0x9e3779b97f4a7c15))
}

func (s *simulation) meddle(call worldtest.Call) worldtest.Fate {
	fate := s.fateOf(call)
	if s.sabotage.fate != nil {
		s.sabotage.fate(s, call, &fate)
	}
	s.judge.onSend(call, fate)
	return fate
}

// fateOf gives each call a latency of its own, which puts concurrent calls in an
// order that the seed decides, and now and then a fault.
func (s *simulation) fateOf(call worldtest.Call) worldtest.Fate {
	if call.Verb == worldtest.GetLease || call.Verb == worldtest.WriteLease {
		return s.leaseFate(call)
	}
	dice := s.diceFor(call)
	fate := worldtest.Fate{Delay: between(dice, time.Millisecond, 30*time.Millisecond)}
	rate, draws := 4*s.weather.callRate, 1
	if call.Verb.IsCloud() && call.Verb.IsWrite() {
		// These are few, and the most dangerous.
		rate, draws = 8*s.weather.callRate, 4
	} else if call.Verb.IsCloud() {
		rate = s.weather.callRate
	}
	if !s.stormy() || len(s.weather.calls) == 0 || dice.Float64() >= rate {
		return fate
	}
	for range draws {
		if f := pick(dice, s.weather.calls); s.afflict(call, f, &fate, dice) {
			s.faults[f]++
			s.note("%s: %s %s: %s (lands after %s)", call.Process, call.Verb, call.Name, f, fate.Delay.Round(time.Millisecond))
			break
		}
	}
	return fate
}

func (s *simulation) leaseFate(call worldtest.Call) worldtest.Fate {
	fate := worldtest.Fate{Delay: 7 * time.Millisecond}
	if call.Verb == worldtest.GetLease && call.Process != s.Holder() {
		// A standby pauses between tries for a time that client-go draws unseeded.
		// Answering on a beat that is longer than any such pause takes the chance out.
		const beat = 4500 * time.Millisecond
		offset := time.Duration(call.Process[0]-'a'+1) * 111 * time.Millisecond
		fate.Delay += time.Until(call.Sent.Add(-offset).Truncate(beat).Add(beat + offset))
	}
	if call.Verb == worldtest.WriteLease && call.Sent.Before(s.replicas[call.Process].cutOffUntil) {
		fate.Lost, fate.Silent = true, true
	}
	return fate
}

// afflict changes a call's fate, and reports whether the fault applies to such a call.
func (s *simulation) afflict(call worldtest.Call, f fault, fate *worldtest.Fate, dice *rand.Rand) bool {
	cloud, write := call.Verb.IsCloud(), call.Verb.IsWrite()
	list := call.Verb == worldtest.ListGroups || call.Verb == worldtest.ListMachines
	switch {
	case f == apiError && !cloud, f == apiErrorAfter && !cloud && write:
		fate.Lost, fate.Err = f == apiError, apierrors.NewInternalError(errors.New("injected"))
	case f == apiConflict && !cloud && write:
		fate.Lost, fate.Err = true, worldtest.Conflict(call.Name)
	case f == apiHang && !cloud:
		fate.Delay = between(dice, time.Second, 25*time.Second)
	case f == cloudError && cloud, f == cloudErrorAfter && cloud && write:
		fate.Lost, fate.Err = f == cloudError, errors.New("injected")
	case f == cloudLost && cloud:
		fate.Lost, fate.Silent = true, true
	case f == cloudLate && cloud:
		fate.Delay = between(dice, s.options.CloudTimeout, s.options.CloudTimeout+45*time.Second)
	case f == cloudPartial && list:
		fate.Omit = 1
	case f == cloudEmpty && list:
		fate.Omit = 1000
	case f == crashBefore && write, f == crashAfter && write:
		fate.Lost, fate.Silent = f == crashBefore, true
		if cloud {
			fate.Delay = between(dice, time.Millisecond, 45*time.Second)
		}
		s.crash(call.Process)
	default:
		return false
	}
	return true
}

// crash comes a moment later, so that the calls of this same instant are all sent.
func (s *simulation) crash(process string) {
	r := s.replicas[process]
	s.later(time.Microsecond, func() {
		r.Dead = true
		r.stop()
	})
}

// stir is a step of the storm.
func (s *simulation) stir() {
	if s.random.IntN(30) == 0 {
		s.changeLoad()
	}
	if len(s.weather.world) > 0 && s.random.Float64() < s.weather.worldRate {
		if f := pick(s.random, s.weather.world); s.strike(f) {
			s.faults[f]++
		}
	}
	// These two matter only in the few seconds that a removal lasts.
	for _, f := range []fault{podSlipsIn, budgetTighten} {
		if slices.Contains(s.weather.world, f) && s.random.IntN(8) == 0 && slices.ContainsFunc(s.Nodes, isBeingRemoved) && s.strike(f) {
			s.faults[f]++
		}
	}
}

// strike reports whether the fault found something to befall.
func (s *simulation) strike(f fault) bool {
	switch f {
	case staleCache, clockJump, leaseCutOff, shutdown:
		return s.leader() != nil && s.strikeLeader(f, s.leader())
	case nodeVanishes, podSlipsIn, cordon:
		return len(s.Nodes) > 0 && s.strikeNode(f, pick(s.random, s.Nodes))
	case stockChange:
		g := pick(s.random, s.Groups)
		g.Stock = pick(s.random, []worldtest.Stock{worldtest.RefusesOrders, worldtest.FailsLaunches, worldtest.NeverRegisters, worldtest.NeverLaunches})
		s.note("%s: %s, in way %d", f, g.Name, g.Stock)
		s.later(s.between(time.Minute, 4*time.Minute), func() { g.Stock = worldtest.InStock })
	case budgetTighten:
		workload := pick(s.random, s.Workloads)
		workload.MinAvailable = max(0, len(s.Running(workload))-s.random.IntN(2))
		s.note("%s: %s needs %d", f, workload.Name, workload.MinAvailable)
	case badMetric:
		return s.autoscaled != nil && s.spoilMetric()
	}
	return true
}

func (s *simulation) strikeLeader(f fault, r *replica) bool {
	lasts := s.between(10*time.Second, time.Minute)
	switch f {
	case staleCache:
		r.Freeze(lasts)
		if time.Since(s.disturbedUntil) < time.Minute {
			s.disturb(lasts)
		}
	case clockJump:
		r.Skew = pick(s.random, []time.Duration{-time.Hour, -time.Minute, time.Minute, time.Hour})
		s.later(lasts, func() { r.Skew = 0 })
	case leaseCutOff:
		r.cutOffUntil = time.Now().Add(lasts)
	default:
		r.stop()
	}
	s.note("%s: %s, for %s (its clock is off by %s)", f, r.Name, lasts.Round(time.Second), r.Skew)
	return true
}

func (s *simulation) strikeNode(f fault, node *corev1.Node) bool {
	machine, g := s.MachineOf(node)
	switch {
	case f == nodeVanishes && !machine.Going():
		// The cloud keeps its target, as after a spot interruption, and the Node lingers.
		s.EditNode(node.Name, func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown })
		s.judge.uncounted.Insert(g.Lose(machine, s.between(time.Second, time.Minute)))
	case f == podSlipsIn && isBeingRemoved(node):
		workload := pick(s.random, s.Workloads)
		if workload == s.autoscaled || workload.Kind != cluster.KindReplicaSet || s.keepsToAZone(workload) || !s.wouldFit(s.NextPod(workload), node) {
			return false
		}
		s.Scale(workload, s.ReplicasOf(workload)+1)
		s.judge.slipped[s.AddPod(workload, node.Name).Name] = time.Now()
	case f == cordon && worldtest.IsOpen(node):
		s.EditNode(node.Name, func(node *corev1.Node) { node.Spec.Unschedulable = true })
		s.judge.cordoned.Insert(node.Name)
	default:
		return false
	}
	s.note("%s: %s", f, node.Name)
	s.disturb(0)
	return true
}

// wouldFit reports whether the node would take the pod if it were open.
func (s *simulation) wouldFit(pod *corev1.Pod, node *corev1.Node) bool {
	sim := must(s.Simulate())
	defer sim.Close()
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return sim.Fits(pod, sim.Node(node.Name))
}

func (s *simulation) spoilMetric() bool {
	value, age, found := fmt.Sprint(s.load), time.Duration(0), true
	switch s.random.IntN(4) {
	case 0:
		found = false
	case 1:
		age = time.Hour
	case 2:
		value = "-500"
	default:
		value = pick(s.random, []string{"9e15", "1e30", "9223372036854775807m", "2147483648000"})
	}
	s.note("%s: %q, %s old, found %t", badMetric, value, age, found)
	s.disturb(0)
	s.Metric = func() (string, time.Duration, bool) { return value, age, found }
	s.later(s.between(20*time.Second, 2*time.Minute), func() { s.Metric = s.trueMetric })
	return true
}

// later ends a fault, at the latest with the storm.
func (s *simulation) later(d time.Duration, end func()) {
	time.AfterFunc(min(d, time.Until(s.calmAt)), func() { s.Do(end) })
}

func (s *simulation) calmDown() {
	s.weather.raging = false
	s.note("the faults stop")
}

package faultsim

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
	"github.com/tandem/tandem/simulator"
)

const notForDrains invariant = "no order is made for a drain's own pods"

const evictionAtRest = "a pod is evicted from a cluster at rest"

// placementTries bounds a random search for a way to place some pods.
const placementTries = 2000

// drainWatch knows that an order is for a drain's pods, if every pod had a sound node and only evictions have happened since.
type drainWatch struct {
	*simulation
	// restSince is zero unless that has held since the last disturbance. evicted is the first pod since, and drained has the nodes of all.
	restSince time.Time
	evicted   string
	drained   []string
	// movingSince is the first eviction or surge since the last disturbance, at rest or not. stateful has the StatefulSets' pods of that time.
	movingSince time.Time
	stateful    []*corev1.Pod
}

func drainOrders() feature {
	return feature{
		name: "a watch on drains", oneIn: 1,
		begin: func(s *simulation, _ *rand.Rand) {
			w := &drainWatch{simulation: s}
			s.onStep, s.onWrite = append(s.onStep, w.step), append(s.onWrite, w.write)
			s.excuses = append(s.excuses, w.schedulerWastedRoom)
		},
		safeguards: map[string]sabotage{
			"planning a node that is being removed as gone": {breaks: notForDrains, prepare: spreadThinly, distort: ageRemovals},
		},
	}
}

func (w *drainWatch) step() {
	if !w.disturbedUntil.Before(w.restSince) {
		w.restSince, w.evicted, w.drained = time.Time{}, "", nil
	}
	if !w.disturbedUntil.Before(w.movingSince) {
		w.movingSince = time.Time{}
	}
	if w.restSince.IsZero() && time.Now().After(w.disturbedUntil) && w.atRest() {
		w.restSince = time.Now()
	}
}

func (w *drainWatch) atRest() bool {
	if value, age, found := w.metric(); w.autoscaled != nil && (value != strconv.Itoa(w.load) || age > 0 || !found || w.load > loadPerReplica*int(w.ReplicasOf(w.autoscaled))) {
		return false
	}
	for _, workload := range w.Workloads {
		if len(w.Running(workload)) != int(w.ReplicasOf(workload)) {
			return false
		}
	}
	// A slow reading of the cloud makes a plan about a load that has changed since.
	if leader := w.leader(); leader != nil && leader.Facts != nil && leader.Facts.Now.Before(w.disturbedUntil) {
		return false
	}
	// A removal under way may have been planned for another load, and a machine that is still to come may be a new spread domain.
	return !slices.ContainsFunc(w.Groups, func(g *worldtest.Group) bool {
		return slices.ContainsFunc(g.Machines, func(m *worldtest.Machine) bool {
			return !m.Registered || w.judge.isDoubtful(m) || !w.judge.doubted[m].Before(time.Now())
		})
	})
}

func (w *drainWatch) metric() (value string, age time.Duration, found bool) {
	if w.Metric == nil {
		return "", 0, false
	}
	return w.Metric()
}

func (w *drainWatch) write(call worldtest.Call) {
	pod := w.Pod(call.Name)
	surges := call.Verb == worldtest.PatchPod && pod != nil && pod.Spec.NodeName != ""
	if (call.Verb == worldtest.Evict || surges) && w.movingSince.IsZero() {
		w.movingSince = time.Now()
		w.stateful = w.PodsWhere(func(pod *corev1.Pod) bool { return len(pod.Spec.Volumes) > 0 && pod.DeletionTimestamp == nil })
	}
	if !w.disturbedUntil.Before(w.restSince) {
		return
	}
	switch call.Verb {
	case worldtest.Evict:
		if pod != nil && !cluster.BelongsToNode(pod) {
			if w.drained = append(w.drained, pod.Spec.NodeName); w.evicted == "" {
				w.evicted = call.Name
				w.counts[evictionAtRest]++
			}
		}
	case worldtest.PutScale:
		w.disturb(0)
	case worldtest.IncreaseSize:
		if facts := w.judge.facts[call.Sent]; w.evicted != "" && facts.Now.After(w.restSince) && !w.calledOff(facts) && !w.excused(call) {
			w.judge.fail(notForDrains, "%s: every pod ran at %s, before %s was evicted", call, w.restSince.Format(time.TimeOnly), w.evicted)
		}
		w.disturb(0)
	}
}

// schedulerWastedRoom reports whether the nodes that stay had room for the evicted pods and the
// buffer, and have it no more because of where the scheduler has bound some of those pods.
func (w *drainWatch) schedulerWastedRoom(order worldtest.Call) bool {
	if w.movingSince.IsZero() || w.uniform {
		return false
	}
	facts, _ := w.judge.facts[order.Sent].WithoutReservations()
	return !w.canSettle(facts, facts.Now) && w.canSettle(facts, w.movingSince)
}

// canSettle searches the nodes that stay for places for the buffer, the pods that have none, and the pods made since some time.
func (w *drainWatch) canSettle(facts *cluster.State, since time.Time) (found bool) {
	sim := must(simulator.New(planner.Cluster(facts, facts.Pods), nil))
	defer sim.Close()
	var pods []*corev1.Pod
	for _, pod := range facts.Pods {
		node, workload := sim.Node(pod.Spec.NodeName), w.WorkloadOf(pod)
		if workload == nil || node != nil && !isBeingRemoved(node.Object()) && !pod.CreationTimestamp.After(since) {
			continue
		}
		// Other pods that are stopping or released have their successors already.
		if sim.RemovePod(pod); workload.Kind == cluster.KindStatefulSet || pod.DeletionTimestamp == nil && !cluster.IsReleased(pod) {
			pods = append(pods, unbound(pod))
		}
	}
	for _, pod := range w.stateful {
		if world.Find(facts.Pods, pod.Namespace, pod.Name) == nil {
			pods = append(pods, unbound(pod))
		}
	}
	for _, node := range sim.Nodes() {
		if isBeingRemoved(node.Object()) {
			sim.RemoveNode(node)
		}
	}
	pods = append(pods, w.bufferPods(facts)...)
	nodes, dice := sim.Nodes(), rand.New(rand.NewPCG(w.seed, 0))
	for try := 0; try < placementTries && !found; try++ {
		dice.Shuffle(len(pods), reflect.Swapper(pods))
		found = sim.Try(func() bool {
			return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
				dice.Shuffle(len(nodes), reflect.Swapper(nodes))
				return !slices.ContainsFunc(nodes, func(node *simulator.Node) bool { return sim.Place(pod, node) })
			})
		})
	}
	return found
}

func unbound(pod *corev1.Pod) *corev1.Pod {
	return world.With(pod, func(p *corev1.Pod) { p.Spec.NodeName, p.DeletionTimestamp = "", nil })
}

// calledOff reports whether a node has been given back after an eviction. The plan had it gone, and now it is a spread domain again.
func (w *drainWatch) calledOff(facts *cluster.State) bool {
	return slices.ContainsFunc(facts.Nodes, func(node *corev1.Node) bool { return slices.Contains(w.drained, node.Name) && !isBeingRemoved(node) })
}

// spreadThinly gives every node one small pod of a host spread, so that an evicted one fits nowhere while its node lasts.
func spreadThinly(s *simulation) {
	only(nil, nil)(s)
	for range 4 {
		g := s.Groups[len(s.Groups)-1]
		s.Register(g.Launch(), time.Now().Add(-time.Hour))
	}
	pod := fixture.Template("100m", "").Spread(corev1.LabelHostname, "thin")
	s.AddWorkloadOf(cluster.KindReplicaSet, "thin", fixture.ReplicaSet("thin", int32(len(s.Nodes)), pod))
	s.ShutdownTime = time.Minute
	s.Step()
}

// ageRemovals makes each node that is being removed look stuck, and newer than the deletion that is remembered under its name.
func ageRemovals(_ *simulation, state *cluster.State) {
	state.Nodes = edited(state.Nodes, func(node *corev1.Node) {
		for i, taint := range node.Spec.Taints {
			if taint.Key == drain.ToBeDeleted {
				node.Spec.Taints[i].Value = strconv.FormatInt(state.Now.Add(-time.Hour).Unix(), 10)
				node.CreationTimestamp.Time = state.Now
			}
		}
	})
}

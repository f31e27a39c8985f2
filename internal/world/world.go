// Package world simulates a cluster and the cloud under it: machines that boot,
// workload controllers, a scheduler on the real plugins, kubelets and the Eviction
// API. The controller acts on it through an ordinary client and provider, so replay
// and the fault simulation play whatever the controller can do.
//
// Nothing here guards against the controller. The cloud enforces no bounds, so that
// a test sees what was really asked of it.
package world

import (
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// Settings say how a world's own parts behave.
type Settings struct {
	// Name is the provider's, and the scheme of its machines' IDs.
	Name  string
	Clock func() time.Time
	// Admission says which pods are expendable, and how many may wait for a node.
	Admission demand.Config
	// Scheduler is nil for the default profile.
	Scheduler *simulator.Profile
	// SchedulerLag is how long the scheduler goes on binding to a node after it is closed.
	SchedulerLag time.Duration
	// IgnoreSoftTaints makes the scheduler do what other scores can make a real one do.
	IgnoreSoftTaints bool
	// PodTimes gives the time from bound to ready, and from deleted to gone.
	PodTimes func(*corev1.Pod) (start, stop time.Duration)
	// JoinTime is how long before the end of its boot a node registers, not ready.
	JoinTime time.Duration
	// ShutdownTime is how long the node of a deleted machine stays registered.
	ShutdownTime time.Duration
}

// World is guarded by one lock. Once a client or a provider is in use, use its fields
// and methods only inside Do. Objects are replaced, never modified.
type World struct {
	// State holds the API server's objects. Its NodeGroups are unused: see Groups.
	cluster.State
	Settings
	Groups []*Group
	// Revision rises whenever an object or a machine changes.
	Revision int
	// Evictions counts the pods that were evicted, but for those that belong to their node.
	Evictions int

	mu      sync.Mutex
	created int
	// lagging holds, by name, the nodes that the scheduler still sees as open.
	lagging   map[string]laggingNode
	zonesDown map[string]bool
	// These say which parts have news to act on.
	controllersDue, daemonsDue, schedulerDue bool
}

// New starts a world from the state's objects, which it does not modify. It has no groups yet.
func New(state *cluster.State, settings Settings) *World {
	w := &World{State: *ownLists(state), Settings: settings, lagging: map[string]laggingNode{}, zonesDown: map[string]bool{}}
	w.NodeGroups = nil
	w.Changed()
	return w
}

// Do runs f under the world's lock.
func (w *World) Do(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// Changed tells every part of the world to look again, after a list of the State was edited directly.
func (w *World) Changed() {
	w.Revision++
	w.controllersDue, w.daemonsDue, w.schedulerDue = true, true, true
}

// Step lets the cloud, the kubelets, the workload controllers and the scheduler catch
// up with the clock. It reports whether a new pod was left without a node.
func (w *World) Step() (newDemand bool, err error) {
	w.Now = w.Clock()
	created := w.created
	for before := -1; before != w.Revision && err == nil; {
		before = w.Revision
		w.stepCloud()
		w.stepKubelets()
		w.stepControllers()
		w.stepDaemonSets()
		err = w.stepScheduler()
	}
	return w.created > created && slices.ContainsFunc(w.Pods, w.AwaitsNode), err
}

// NextChange is when Step next has something to do, unless someone acts first. It is zero for never.
func (w *World) NextChange() time.Time {
	var next time.Time
	for _, g := range w.Groups {
		for _, m := range g.Machines {
			next = Earliest(next, m.nextChange(w.JoinTime))
		}
	}
	for _, pod := range w.Pods {
		next = Earliest(next, w.nextChangeOf(pod))
	}
	return next
}

// Earliest returns the earlier of two times, where zero means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Objects returns what a cache would show now. Later changes leave it as it is.
func (w *World) Objects() *cluster.State {
	state := ownLists(&w.State)
	state.Now, state.PodDisruptionBudgets = w.Clock(), w.Budgets()
	return state
}

// Node returns the node of this name, or nil.
func (w *World) Node(name string) *corev1.Node { return Find(w.Nodes, "", name) }

// PutNode adds a node, or replaces the one of its name.
func (w *World) PutNode(node *corev1.Node) {
	if old := w.Node(node.Name); old != nil && w.SchedulerLag > 0 && IsOpen(old) && !IsOpen(node) {
		w.lagging[node.Name] = laggingNode{old, w.Clock().Add(w.SchedulerLag)}
	}
	w.Touch(node)
	Put(&w.Nodes, node)
	w.daemonsDue, w.schedulerDue = true, true
}

// PutPod adds a pod, or replaces the one of its name.
func (w *World) PutPod(pod *corev1.Pod) {
	w.Touch(pod)
	Put(&w.Pods, pod)
	w.controllersDue, w.schedulerDue = true, true
}

// Touch gives an object that is about to be stored the next resource version.
func (w *World) Touch(object metav1.Object) {
	w.Revision++
	object.SetResourceVersion(strconv.Itoa(w.Revision))
}

func (w *World) newUID() types.UID {
	w.created++
	return types.UID(w.Name + "-" + strconv.Itoa(w.created))
}

func (w *World) now() metav1.Time { return metav1.NewTime(w.Clock()) }

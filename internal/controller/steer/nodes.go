package steer

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
)

const (
	// unassigned is the taint's value until a plan has said whose the node is. No pod tolerates it.
	unassigned = "unassigned"
	// A node is held so if it is younger than newNode, for longestHold at most, and for startedHold once it could run pods.
	newNode, longestHold, startedHold = time.Minute, 2 * time.Minute, 10 * time.Second
	parallelWrites                    = 8
	uninitializedTaint                = "node.cloudprovider.kubernetes.io/uninitialized"
)

// mark is how a node is kept closed. The zero value is not at all.
type mark struct {
	taint  string
	cordon bool
}

// unknownMark follows a write that failed, and equals no mark that is ever wanted.
var unknownMark = mark{taint: "?", cordon: true}

func markOf(node *corev1.Node) (m mark) {
	_, m.cordon = node.Annotations[cluster.ReservedCordon]
	if i := slices.IndexFunc(node.Spec.Taints, cluster.IsReservedTaint); i >= 0 {
		m.taint = node.Spec.Taints[i].Value
	}
	return m
}

// putOn changes a node's mark. A cordon that is someone else's is left to them.
func (m mark) putOn(node *corev1.Node) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, cluster.IsReservedTaint)
	if m.taint != "" {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: cluster.ReservedTaint, Value: m.taint, Effect: corev1.TaintEffectNoSchedule})
	}
	switch ours := markOf(node).cordon; {
	case ours && !m.cordon:
		node.Spec.Unschedulable, node.Spec.Taints = false, slices.DeleteFunc(node.Spec.Taints, cluster.IsCordonTaint)
		delete(node.Annotations, cluster.ReservedCordon)
	case m.cordon && !node.Spec.Unschedulable:
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, cluster.ReservedCordon, "true")
	}
}

// isStarted reports whether the scheduler may have begun to fill the node.
func isStarted(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) &&
		!cluster.HasTaint(node, corev1.TaintNodeNotReady) && !cluster.HasTaint(node, uninitializedTaint)
}

// nodeRecord is what is known of a marked node beyond what the cache shows.
type nodeRecord struct {
	// While the cache is at version, the node's mark is written.
	version string
	written mark
	// told is the version that the loop was last asked to look at.
	told                      string
	since, startedAt, retryAt time.Time
	// missed is set if it started before it could be marked.
	missed bool
}

type nodeWrite struct {
	node   *corev1.Node
	record *nodeRecord
	want   mark
	// late is set for a node that is marked even once it has started.
	late bool
	// end is why the mark is taken off, if it is.
	end  telemetry.ReservationEnd
	had  mark
	err  error
	done mark
}

// markNodes gives each node the mark that it should have, and returns how many have one.
func (s *Steerer) markNodes(ctx context.Context, state *cluster.State, wanted intent) (marked int) {
	now, pass := s.Monotonic(), &markPass{state: state, intent: wanted}
	var writes []*nodeWrite
	present := map[types.UID]bool{}
	for _, node := range state.Nodes {
		have, record, r := markOf(node), s.nodes[node.UID], wanted.byNode[node.Name]
		late := r.Booked || r.Present
		if record != nil && record.version == node.ResourceVersion && record.version != "" {
			have = record.written
		} else if have == (mark{}) && isStarted(node) && !late || have == (mark{}) && !pass.wants(node) {
			continue
		}
		if present[node.UID] = true; record == nil {
			record = &nodeRecord{since: now}
			s.nodes[node.UID] = record
		}
		if record.startedAt.IsZero() && isStarted(node) {
			record.startedAt = now
		}
		want, end, undecided := pass.markFor(node, record, now)
		if undecided && record.told != node.ResourceVersion {
			s.news, record.told = true, node.ResourceVersion
		}
		if want != have && (!now.Before(record.retryAt) || late && record.missed) {
			writes = append(writes, &nodeWrite{node: node, record: record, want: want, end: end, late: late})
		} else if have != (mark{}) {
			marked++
		}
	}
	maps.DeleteFunc(s.nodes, func(uid types.UID, _ *nodeRecord) bool { return !present[uid] })
	return marked + s.writeAll(ctx, writes)
}

func (s *Steerer) writeAll(ctx context.Context, writes []*nodeWrite) (marked int) {
	var calls errgroup.Group
	calls.SetLimit(parallelWrites)
	for _, w := range writes {
		if s.Inline {
			s.write(ctx, w)
		} else {
			calls.Go(func() error { s.write(ctx, w); return nil })
		}
	}
	_ = calls.Wait() // Each write keeps its own error.
	for _, w := range writes {
		s.Metrics.SteeringWrite("node", w.err)
		w.record.version, w.record.written, w.record.missed = w.node.ResourceVersion, w.done, false
		switch {
		case apierrors.IsForbidden(w.err):
			s.suspend(ctx, w.err)
			w.record.written, w.record.retryAt = markOf(w.node), s.Monotonic().Add(time.Minute)
		case w.err != nil:
			klog.FromContext(ctx).V(1).Info("Could not change a node's reservation", "node", w.node.Name, "err", w.err)
			w.record.written, w.record.retryAt = unknownMark, s.Monotonic().Add(retryPause)
		case w.had != mark{} && w.done == mark{}:
			s.Metrics.ReservationEnded(w.end)
		case w.done == mark{}:
			// It started before it could be marked, and must not be asked about again.
			w.record.retryAt, w.record.missed = s.Monotonic().Add(rightsRecheck), !w.late
		}
		if w.record.written != (mark{}) {
			marked++
		}
	}
	return marked
}

// write starts from the API server's node, since the cached one is trimmed.
func (s *Steerer) write(ctx context.Context, w *nodeWrite) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	nodes := s.Client.CoreV1().Nodes()
	w.err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, w.node.Name, metav1.GetOptions{})
		if w.had, w.done = (mark{}), (mark{}); err != nil || node.UID != w.node.UID {
			return err
		}
		if w.had = markOf(node); w.had == (mark{}) && isStarted(node) && !w.late {
			return nil
		}
		w.want.putOn(node)
		if w.done = w.want; markOf(node) != w.had {
			_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		}
		return err
	})
	if apierrors.IsNotFound(w.err) {
		w.err = nil
	}
}

// markPass is one look at the cluster, with a plan's intent.
type markPass struct {
	state *cluster.State
	intent
	// daemons holds NODE/NAMESPACE/NAME for each DaemonSet pod that is bound to a reserved node.
	daemons map[string]bool
}

func (l *markPass) wants(node *corev1.Node) bool {
	_, reserved := l.byNode[node.Name]
	return reserved || l.awaiting && !l.judged[node.Name] && l.state.Now.Sub(node.CreationTimestamp.Time).Abs() < newNode
}

// markFor returns a node's mark, or else why it has none. Undecided is set if only a new plan can move it on.
func (l *markPass) markFor(node *corev1.Node, record *nodeRecord, now time.Time) (_ mark, _ telemetry.ReservationEnd, undecided bool) {
	r, reserved := l.byNode[node.Name]
	started := !record.startedAt.IsZero()
	switch {
	case !reserved && (!l.awaiting || l.judged[node.Name]):
		return mark{}, telemetry.ReservationReleased, false
	case !reserved && (now.Sub(record.since) >= longestHold || started && now.Sub(record.startedAt) >= startedHold),
		reserved && now.Sub(l.madeAt) >= r.Until.Sub(l.planTime):
		return mark{}, telemetry.ReservationExpired, false
	case !reserved && l.cordon:
		return mark{cordon: true}, "", started || node.Spec.ProviderID != ""
	case !reserved:
		return mark{taint: unassigned}, "", started || node.Spec.ProviderID != ""
	case r.Expected == 0 && !r.Leaving && !slices.ContainsFunc(r.Pods, func(key string) bool { return pendingPod(l.state, key) != nil }):
		return mark{}, telemetry.ReservationFilled, false
	case r.Starting || l.lacksDaemons(r):
		return mark{cordon: true}, "", started
	default:
		return mark{taint: r.Name}, "", false
	}
}

func (l *markPass) lacksDaemons(r plan.Reservation) bool {
	if l.daemons == nil && len(r.DaemonSets) > 0 {
		l.daemons = map[string]bool{}
		for _, pod := range l.state.Pods {
			if _, reserved := l.byNode[pod.Spec.NodeName]; !reserved {
				continue
			}
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == cluster.KindDaemonSet {
				l.daemons[pod.Spec.NodeName+"/"+pod.Namespace+"/"+owner.Name] = true
			}
		}
	}
	return slices.ContainsFunc(r.DaemonSets, func(set string) bool { return !l.daemons[r.Node+"/"+set] })
}

// pendingPod returns the pod NAMESPACE/NAME if it still waits for a node.
func pendingPod(state *cluster.State, key string) *corev1.Pod {
	namespace, name, _ := strings.Cut(key, "/")
	if pod, found := cluster.Find(state.Pods, namespace, name); found && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil {
		return pod
	}
	return nil
}

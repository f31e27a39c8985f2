package drain

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/cloud"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/shrink"
)

// removal takes one batch of nodes out of their group.
type removal struct {
	*Drainer
	group   string
	targets []*target
	objects []*corev1.Node
	id      operation.ID
	// phase is written under the Drainer's lock.
	phase   operation.Phase
	tainted bool
	began   time.Time
	// longest is the sum of all its timeouts.
	longest time.Duration
}

// target is one node of a removal.
type target struct {
	*Drainer
	down plan.ScaleDown
	// node and its pods are as the plan saw them.
	node            *corev1.Node
	planned         sets.Set[types.UID]
	pods, evictions []*corev1.Pod
	// state is the plan's, with budgets read afresh.
	state     cluster.State
	workloads *demand.Workloads
	inspector *shrink.Inspector

	// stages are still to pass. The first ends at deadline, and is next polled at due.
	stages        []stage
	deadline, due time.Time
	pause         time.Duration
	// awaited are the pods that must be gone before the machine is deleted.
	awaited          sets.Set[types.UID]
	evicted, refused int
	// surged are the pods that this removal may have released.
	surged sets.Set[types.UID]
	// marked is set once this removal may have written deletingAnnotation.
	marked bool
}

func (d *Drainer) newRemoval(state *cluster.State, batch []plan.ScaleDown) (r *removal, complete bool) {
	r = &removal{Drainer: d, group: batch[0].NodeGroup, phase: operation.Tainting, began: d.clock()}
	for _, down := range batch {
		node, found := cluster.Find(state.Nodes, "", down.Node)
		if !found {
			return nil, false
		}
		t := &target{Drainer: d, down: down, node: node, state: *state, planned: sets.New[types.UID](), awaited: sets.New[types.UID](), surged: sets.New[types.UID]()}
		for _, pod := range state.Pods {
			if pod.Spec.NodeName == down.Node {
				t.planned.Insert(pod.UID)
				t.pods = append(t.pods, pod)
			}
		}
		t.reindex()
		t.evictions, t.stages = t.inspector.Inspect(t.node, t.pods).Evict, t.newStages()
		r.targets, r.objects = append(r.targets, t), append(r.objects, t.node)
	}
	r.longest = d.Config.DelayAfterTaint
	for _, s := range r.targets[0].stages {
		r.longest += s.timeout
	}
	return r, true
}

// advance is the removal's task.
func (r *removal) advance(ctx context.Context) (due time.Time) {
	err := guarded(func() (err error) {
		due, err = r.step(ctx)
		return err
	})
	if err == nil && !due.IsZero() {
		return due
	}
	if err != nil && !errors.Is(err, cloud.ErrUnconfirmed) {
		if failure := r.each(r.Term, (*target).undo); failure != nil {
			klog.FromContext(ctx).Error(failure, "Could not give a node back; the next loop tries again")
		}
	}
	results := make([]Result, len(r.targets))
	for i, t := range r.targets {
		t.announceEnd(ctx, err)
		results[i] = Result{ScaleDown: t.down, Object: t.node, Err: err, Evicted: t.evicted, Refused: t.refused, Surged: t.surged.Len(), Took: r.clock().Sub(r.began)}
	}
	r.finish(r, results)
	return time.Time{}
}

// step returns when to take the next one, or the zero time after the last.
func (r *removal) step(ctx context.Context) (due time.Time, err error) {
	if err := ctx.Err(); err != nil {
		return due, err
	}
	if !r.tainted {
		r.tainted = true
		err := r.each(ctx, (*target).begin)
		return r.clock().Add(r.Config.DelayAfterTaint), err
	}
	if r.phase == operation.Tainting {
		if err := r.Cloud.CanDelete(ctx, r.group, r.objects); err != nil {
			return due, err
		}
		if err := r.each(ctx, (*target).confirm); err != nil {
			return due, err
		}
		r.mu.Lock()
		r.phase = operation.Evicting
		r.mu.Unlock()
	}
	err = r.each(ctx, (*target).empty)
	for _, t := range r.targets {
		due = earliest(due, t.due)
	}
	if err != nil || !due.IsZero() {
		return due, err
	}
	return due, r.Cloud.Delete(ctx, r.Term, r.group, r.objects, func() error { return r.each(ctx, (*target).lastCheck) })
}

// each runs a step for all nodes at once. The first failure cancels the rest.
func (r *removal) each(ctx context.Context, step func(*target, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.parallel(len(r.targets)))
	for _, t := range r.targets {
		group.Go(func() error { return guarded(func() error { return step(t, ctx) }) })
	}
	return group.Wait()
}

// guarded turns a panic into a failure, so that the node is still given back.
func guarded(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return step()
}

func (t *target) begin(ctx context.Context) error {
	klog.FromContext(ctx).Info("Removing a node", "node", t.node.Name, "nodeGroup", t.down.NodeGroup, "cause", t.down.Cause, "podsToEvict", len(t.down.Moves))
	if err := t.taint(ctx, t.node); err != nil {
		return fmt.Errorf("tainting the node: %w", err)
	}
	t.Events.Node(t.node, telemetry.ScaleDown, "tainted the node for removal")
	return nil
}

// lastCheck notes the coming request on the node, and then reads its pods, so that
// nothing stands between that reading and the call to the cloud.
func (t *target) lastCheck(ctx context.Context) error {
	t.marked = true
	err := t.edit(ctx, t.node, func(fresh *corev1.Node) (bool, error) {
		metav1.SetMetaDataAnnotation(&fresh.ObjectMeta, deletingAnnotation, t.Now().UTC().Format(time.RFC3339))
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("annotating the node: %w", err)
	}
	seen, err := t.recheck(ctx)
	if err == nil && len(seen.Evict) > 0 {
		return calledOff(fmt.Sprintf("pod %s is still on the node", klog.KObj(seen.Evict[0])))
	}
	return err
}

func (t *target) undo(ctx context.Context) error {
	surgeErr := t.undoSurges(ctx)
	_, err := t.untaint(ctx, t.node, t.marked)
	if err = errors.Join(surgeErr, err); err != nil {
		return fmt.Errorf("node %s: %w", t.node.Name, err)
	}
	return nil
}

func (t *target) announceEnd(ctx context.Context, err error) {
	log := klog.FromContext(ctx).WithValues("node", t.node.Name, "nodeGroup", t.down.NodeGroup)
	if err != nil {
		log.Info("Called off a node's removal", "reason", err.Error())
		t.Events.Node(t.node, telemetry.ScaleDownFailed, "could not remove the node: "+err.Error())
		return
	}
	log.Info("Removed a node", "podsEvicted", t.evicted)
	if len(t.down.Moves) == 0 {
		t.Events.Status(telemetry.ScaleDownEmpty, fmt.Sprintf("Scale-down: removed empty node %s from group %s", t.node.Name, t.down.NodeGroup))
		return
	}
	message := fmt.Sprintf("Scale-down: drained and removed node %s from group %s", t.node.Name, t.down.NodeGroup)
	// A drain that was taken over does not know it.
	if t.down.Utilization > 0 {
		message += fmt.Sprintf(", at %.0f%% utilization", 100*t.down.Utilization)
	}
	t.Events.Status(telemetry.ScaleDown, message)
}

package drain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
)

// Step is the drains' part of a loop. It goes on with a predecessor's, starts those
// that are due, untaints the nodes that belong to none, and returns the operations
// brought up to date. A drain need not wait until they are saved: its node's
// annotations say enough for a successor to undo it.
func (d *Drainer) Step(ctx context.Context, state *cluster.State, downs []plan.ScaleDown, operations operation.Set) operation.Set {
	if !d.resumed {
		d.resumed = true
		for _, o := range operations.Of(operation.Drain) {
			d.resume(ctx, state, o)
		}
	}
	d.Start(ctx, state, downs)
	d.Sweep(ctx, state)

	d.mu.Lock()
	defer d.mu.Unlock()
	var drains []operation.Operation
	for _, r := range d.open {
		// The set's record has the times, since they move with the clock.
		o, known := operations.Get(r.id)
		if !known {
			operations, r.id = operations.Add(r.record())
			o, _ = operations.Get(r.id)
		}
		o.Phase = r.phase
		drains = append(drains, o)
	}
	return operations.Replace(operation.Drain, drains)
}

func (r *removal) record() operation.Operation {
	o := operation.Operation{Kind: operation.Drain, Purpose: operation.Purpose(r.targets[0].down.Cause), Group: r.group, Began: r.Now()}
	o.Deadline = o.Began.Add(r.longest)
	for _, t := range r.targets {
		o.Nodes = append(o.Nodes, operation.Node{Name: t.node.Name, UID: t.node.UID})
		for _, pod := range t.evictions {
			o.Pods = append(o.Pods, recordOf(pod))
		}
	}
	return o
}

func recordOf(pod *corev1.Pod) operation.Pod {
	return operation.Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// resume goes on with a drain if its nodes are as it left them. Otherwise Sweep undoes it.
func (d *Drainer) resume(ctx context.Context, state *cluster.State, o operation.Operation) {
	if !d.Planner.Shrink.Enabled || !state.Now.Before(o.Deadline) || len(o.Nodes) == 0 {
		return
	}
	var batch []plan.ScaleDown
	for _, node := range o.Nodes {
		down := plan.ScaleDown{Node: node.Name, NodeGroup: o.Group, Cause: plan.ScaleDownCause(o.Purpose)}
		for _, pod := range o.Pods {
			down.Moves = append(down.Moves, plan.Move{Pod: pod.Namespace + "/" + pod.Name})
		}
		batch = append(batch, down)
	}
	r, complete := d.newRemoval(state, batch)
	if !complete {
		return
	}
	for i, t := range r.targets {
		recovered := t.down.Cause == plan.CauseUnready && d.Planner.Groups.IsReady(t.node)
		unplanned := slices.ContainsFunc(t.evictions, func(pod *corev1.Pod) bool { return !slices.Contains(o.Pods, recordOf(pod)) })
		if t.node.UID != o.Nodes[i].UID || !cluster.HasTaint(t.node, ToBeDeleted) || metav1.HasAnnotation(t.node.ObjectMeta, deletingAnnotation) || recovered || unplanned {
			return
		}
	}
	klog.FromContext(ctx).Info("Going on with the last leader's drain", "operation", o.ID, "phase", o.Phase, "nodeGroup", o.Group)
	r.id = o.ID
	// Before that, the taint may be too new for the scheduler to have seen it.
	if r.tainted = o.Phase == operation.Evicting; r.tainted {
		r.phase = operation.Evicting
	}
	d.launch(ctx, r)
}

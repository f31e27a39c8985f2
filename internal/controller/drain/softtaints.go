package drain

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// cleanupCount bounds the removals in a loop when soft taints are switched off.
const cleanupCount = 10

// SoftTaints steers the scheduler away from the nodes that a plan would remove.
type SoftTaints struct {
	Client kubernetes.Interface
	// MaxCount and MaxTime bound one Sync. With a MaxCount of 0, taints are only removed.
	MaxCount int
	MaxTime  time.Duration
}

// Sync moves the managed nodes' DeletionCandidate taints towards the plan.
func (s SoftTaints) Sync(ctx context.Context, state *cluster.State, p *plan.Plan) {
	unneeded, budget := sets.New[string](), cleanupCount
	if s.MaxCount > 0 {
		budget = s.MaxCount
		for _, down := range p.Removals() {
			unneeded.Insert(down.Node)
		}
	}
	wrong := append(needlesslyTainted(state, unneeded), untainted(state, unneeded)...)

	started := time.Now()
	for _, name := range wrong[:min(budget, len(wrong))] {
		if ctx.Err() != nil || time.Since(started) > s.MaxTime {
			return
		}
		err := editNode(ctx, s.Client, name, func(node *corev1.Node) (bool, error) {
			if unneeded.Has(name) {
				return !HasTaint(node, ToBeDeleted) && addTaint(node, DeletionCandidate, state.Now), nil
			}
			return removeTaint(node, DeletionCandidate), nil
		})
		if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not change a soft taint", "node", name)
		}
	}
}

func needlesslyTainted(state *cluster.State, unneeded sets.Set[string]) []string {
	tainted := sets.New[string]()
	for _, node := range state.Nodes {
		if HasTaint(node, DeletionCandidate) && !HasTaint(node, ToBeDeleted) && !unneeded.Has(node.Name) {
			tainted.Insert(node.Name)
		}
	}
	var managed []string
	for _, group := range state.NodeGroups {
		for _, name := range group.Members {
			if tainted.Has(name) {
				managed = append(managed, name)
			}
		}
	}
	return managed
}

func untainted(state *cluster.State, unneeded sets.Set[string]) []string {
	var names []string
	for _, node := range state.Nodes {
		if unneeded.Has(node.Name) && !HasTaint(node, DeletionCandidate) && !HasTaint(node, ToBeDeleted) {
			names = append(names, node.Name)
		}
	}
	return names
}

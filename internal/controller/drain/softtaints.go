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

// SoftTaints steers the scheduler away from the nodes that a plan would remove, and from those that hold buffers' room.
type SoftTaints struct {
	Client kubernetes.Interface
	// MaxCount and MaxTime bound the changes to each taint in one Sync. With a MaxCount of 0, taints are only removed.
	MaxCount int
	MaxTime  time.Duration
}

// Sync moves the managed nodes' soft taints towards the plan.
func (s SoftTaints) Sync(ctx context.Context, state *cluster.State, p *plan.Plan) {
	unneeded := sets.New[string]()
	for _, down := range p.Removals() {
		unneeded.Insert(down.Node)
	}
	s.sync(ctx, state, DeletionCandidate, unneeded)
	s.sync(ctx, state, BufferRoom, sets.New(p.BufferNodes...))
}

func (s SoftTaints) sync(ctx context.Context, state *cluster.State, key string, wanted sets.Set[string]) {
	budget := s.MaxCount
	if budget == 0 {
		budget, wanted = cleanupCount, nil
	}
	wrong := append(needlesslyTainted(state, key, wanted), untainted(state, key, wanted)...)

	started := time.Now()
	for _, name := range wrong[:min(budget, len(wrong))] {
		if ctx.Err() != nil || time.Since(started) > s.MaxTime {
			return
		}
		err := editNode(ctx, s.Client, name, func(node *corev1.Node) (bool, error) {
			if wanted.Has(name) {
				return !cluster.HasTaint(node, ToBeDeleted) && addTaint(node, key, state.Now), nil
			}
			return removeTaint(node, key), nil
		})
		if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not change a soft taint", "node", name)
		}
	}
}

func needlesslyTainted(state *cluster.State, key string, wanted sets.Set[string]) []string {
	tainted := sets.New[string]()
	for _, node := range state.Nodes {
		if cluster.HasTaint(node, key) && !cluster.HasTaint(node, ToBeDeleted) && !wanted.Has(node.Name) {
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

func untainted(state *cluster.State, key string, wanted sets.Set[string]) []string {
	var names []string
	for _, node := range state.Nodes {
		if wanted.Has(node.Name) && !cluster.HasTaint(node, key) && !cluster.HasTaint(node, ToBeDeleted) {
			names = append(names, node.Name)
		}
	}
	return names
}

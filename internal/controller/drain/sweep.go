package drain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/nodegroups"
)

// survivalTime is how long a machine must outlive a request to delete it before
// its node takes pods again.
const survivalTime = 5 * time.Minute

// Sweep untaints the managed nodes that are tainted for a removal that nobody is
// carrying out: those of a leader that crashed, and those that could not be
// untainted when their removal failed.
func (d *Drainer) Sweep(ctx context.Context, state *cluster.State) {
	leftSince := map[types.UID]time.Time{}
	for _, node := range state.Nodes {
		if !cluster.HasTaint(node, ToBeDeleted) {
			continue
		}
		kind, busy := d.busy[node.Name]
		if busy && kind != untainting {
			continue
		}
		since, seen := d.leftSince[node.UID]
		if !seen {
			since = d.clock()
		}
		leftSince[node.UID] = since
		if !busy && hasLiveMachine(state.NodeGroups, node) {
			d.busy[node.Name] = untainting
			d.spawn(ctx, func(ctx context.Context) (ended time.Time) {
				d.sweep(ctx, node, d.clock().Sub(since) >= survivalTime)
				return ended
			})
		}
	}
	d.leftSince = leftSince
	d.sweepSurges(ctx, state)
}

func (d *Drainer) sweep(ctx context.Context, node *corev1.Node, survived bool) {
	switch changed, err := d.untaint(ctx, node, survived); {
	case err != nil:
		klog.FromContext(ctx).Error(err, "Could not give back a node that an unfinished removal left tainted", "node", node.Name)
	case changed:
		klog.FromContext(ctx).Info("Gave back a node that an unfinished removal left tainted", "node", node.Name)
		d.Events.Node(node, telemetry.Cleanup, "removed the taint of an unfinished scale-down")
	}
	d.free(node.Name)
}

func (d *Drainer) free(node string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.freed = append(d.freed, node)
}

func hasLiveMachine(groups []nodegroups.Observation, node *corev1.Node) bool {
	for _, group := range groups {
		if _, member := slices.BinarySearch(group.Members, node.Name); !member || group.ReadError != "" {
			continue
		}
		live := slices.DeleteFunc(slices.Clone(group.Instances), func(instance cloudprovider.Instance) bool { return instance.State == cloudprovider.InstanceDeleting })
		// Some providers give a terminating machine no state, and only the surplus shows that one is going.
		surplus := len(live) > group.TargetSize
		return !group.InstancesListed || slices.ContainsFunc(live, func(instance cloudprovider.Instance) bool {
			return instance.ID == node.Spec.ProviderID && (instance.State != "" || !surplus)
		})
	}
	return false
}

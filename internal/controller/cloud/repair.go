package cloud

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/plan"
)

// ErrBusy says that another call is lowering the group. The next plan will ask again.
var ErrBusy = errors.New("another call is lowering the node group")

// Repair withdraws requests that will never become nodes.
func (c *Cloud) Repair(ctx context.Context, repair plan.Repair) (err error) {
	turn := c.turn(repair.NodeGroup)
	select {
	case turn <- struct{}{}:
		defer func() { endTurn(turn, err) }()
	default:
		return ErrBusy
	}

	group, err := c.group(ctx, repair.NodeGroup)
	if err != nil {
		return err
	}
	if !repair.Force {
		if err := c.checkMinimum(ctx, group, repair.Count); err != nil {
			return err
		}
	}
	return c.change(ctx, func(ctx context.Context) error { return carryOut(ctx, group, repair) })
}

func carryOut(ctx context.Context, group cloudprovider.NodeGroup, repair plan.Repair) error {
	switch repair.Action {
	case plan.RepairDecreaseTarget:
		return group.DecreaseTargetSize(ctx, -repair.Count)
	case plan.RepairDeleteFailed, plan.RepairDeleteUnregistered:
		stubs := make([]*corev1.Node, len(repair.Instances))
		for i, id := range repair.Instances {
			stubs[i] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: id}, Spec: corev1.NodeSpec{ProviderID: id}}
		}
		if forcer, able := group.(cloudprovider.ForceDeleter); able && repair.Force {
			if err := forcer.ForceDeleteNodes(ctx, stubs); !errors.Is(err, cloudprovider.ErrNotImplemented) {
				return err
			}
		}
		return group.DeleteNodes(ctx, stubs)
	default:
		return fmt.Errorf("unknown repair %q", repair.Action)
	}
}

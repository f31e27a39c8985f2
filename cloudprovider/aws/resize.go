package aws

import (
	"context"
	"fmt"
	"slices"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/aws/internal/api"
	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// IncreaseSize builds on the highest capacity that the group may have now. The
// write is absolute, so building on a stale low one would terminate instances.
func (g *group) IncreaseSize(ctx context.Context, delta int) error {
	if delta <= 0 {
		return fmt.Errorf("growing %s: the increase must be positive, not %d", g.name, delta)
	}
	g.resizing.Lock()
	defer g.resizing.Unlock()
	before := g.view()
	v, reported, err := g.reread(ctx)
	if err != nil {
		return fmt.Errorf("growing %s: %w", g.name, err)
	}
	size := v.size
	size.Desired = max(before.Desired, v.Desired, reported)
	if delta > size.MaxMachines()-size.Target() {
		return fmt.Errorf("growing %s: %d machines and %d more would pass its maximum of %d", g.name, size.Target(), delta, size.MaxMachines())
	}
	return g.setDesired(ctx, size.Grown(delta), v.Desired, size.Desired)
}

func (g *group) DecreaseTargetSize(ctx context.Context, delta int) error {
	if delta >= 0 {
		return fmt.Errorf("lowering the target of %s: the change must be negative, not %d", g.name, delta)
	}
	g.resizing.Lock()
	defer g.resizing.Unlock()
	v, floor, err := g.withdrawable(ctx)
	if err != nil {
		return fmt.Errorf("lowering the target of %s: %w", g.name, err)
	}
	spare := asg.Size{Desired: v.Desired, Filled: floor, Unit: v.size.Unit}.Unfilled()
	if delta < -spare {
		return fmt.Errorf("lowering the target of %s by %d: only %d requests are unfilled and above its minimum", g.name, -delta, spare)
	}
	return g.setDesired(ctx, max(v.Desired+delta*v.size.Unit, floor), v.Desired)
}

// withdrawFailed cancels all unfilled capacity, since AWS does not tie a failure
// to one request. It does nothing if a launch has succeeded or been ordered since.
func (g *group) withdrawFailed(ctx context.Context) error {
	if g.view().failure == nil {
		return nil
	}
	v, floor, err := g.withdrawable(ctx)
	if err != nil || floor >= v.Desired {
		return err
	}
	return g.setDesired(ctx, floor, v.Desired)
}

// withdrawable reads the group afresh, with the lowest capacity at which AWS
// would terminate nothing. That counts launches which the reading does not list yet.
func (g *group) withdrawable(ctx context.Context) (v view, floor int, err error) {
	before := g.view()
	if v, _, err = g.reread(ctx); err != nil {
		return view{}, 0, err
	}
	activities, err := g.client.Activities(ctx, g.name, g.clock.Now().Add(-asg.StaleFor))
	if err != nil {
		return view{}, 0, err
	}
	floor = max(before.size.Filled, v.size.Filled)
	for _, activity := range activities {
		id := activity.InstanceID()
		listed := slices.ContainsFunc(v.Instances, func(i asg.Instance) bool { return i.ID == id })
		if activity.IsLaunch() && !activity.Failed && id != "" && !listed && !g.requested(id) {
			floor += v.size.Unit
		}
	}
	return v, max(floor, v.size.Min, v.Min), nil
}

// setDesired writes the capacity, and notes those that a stale reading may show instead.
func (g *group) setDesired(ctx context.Context, units int, replaced ...int) error {
	started := g.clock.Now()
	if err := g.client.SetDesiredCapacity(ctx, g.name, units); err != nil {
		if !api.Refused(err) {
			err = fmt.Errorf("%w; %w", err, cloudprovider.ErrOutcomeUnknown)
		}
		return fmt.Errorf("setting the desired capacity of %s to %d: %w", g.name, units, err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, old := range replaced {
		g.ledger.Resized(old, units, g.clock.Now())
	}
	g.reading.Desired = units
	g.launches.restart(started)
	return nil
}

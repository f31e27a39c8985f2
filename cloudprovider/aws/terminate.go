package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/aws/internal/api"
	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// DeleteNodes checks every node against a fresh reading before it terminates any.
func (g *group) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	g.resizing.Lock()
	defer g.resizing.Unlock()
	var machines []string
	for _, node := range nodes {
		if name, isRequest := groupOfRequest(node.Spec.ProviderID); !isRequest || name != g.name {
			machines = append(machines, node.Spec.ProviderID)
		}
	}
	if len(machines) < len(nodes) {
		if err := g.withdrawFailed(ctx); err != nil {
			return fmt.Errorf("withdrawing the failed order of %s: %w", g.name, err)
		}
	}
	if len(machines) == 0 {
		return nil
	}
	if err := g.terminateAll(ctx, machines); err != nil {
		return fmt.Errorf("deleting from %s: %w", g.name, err)
	}
	return nil
}

func (g *group) terminateAll(ctx context.Context, providerIDs []string) error {
	before := g.view()
	v, _, err := g.reread(ctx)
	if err != nil {
		return err
	}
	var chosen []asg.Instance
	remaining := v.Desired
	for _, providerID := range slices.Compact(slices.Sorted(slices.Values(providerIDs))) {
		id := asg.InstanceID(providerID)
		instance, listed := v.instance(id)
		_, wasListed := before.instance(id)
		switch {
		case !listed && !wasListed && !g.requested(id):
			return fmt.Errorf("%q is not one of its instances", providerID)
		case !listed || instance.Phase == asg.Leaving:
			continue
		case instance.Protected:
			return fmt.Errorf("%s is protected from scale-in", id)
		case g.requested(id):
			return fmt.Errorf("an earlier request to terminate %s got no answer, and %w; try again in %s", id, cloudprovider.ErrOutcomeUnknown, asg.StaleFor)
		}
		chosen = append(chosen, instance)
		remaining = max(remaining-instance.Weight, 0)
	}
	if len(chosen) > 0 && remaining < v.size.Min {
		return fmt.Errorf("a capacity of %d would be below its minimum of %d", remaining, v.size.Min)
	}
	for _, instance := range chosen {
		if err := g.terminate(ctx, instance); err != nil {
			return fmt.Errorf("terminating %s: %w", instance.ID, err)
		}
	}
	return nil
}

// terminate sends the request once. If no answer comes it looks whether the
// request took effect, since sending it again could lower the capacity twice.
func (g *group) terminate(ctx context.Context, instance asg.Instance) error {
	desired := g.view().Desired
	err := g.client.Terminate(ctx, instance.ID)
	if api.Refused(err) {
		return err
	}
	if err != nil {
		g.mu.Lock()
		g.ledger.Terminated(instance.ID, false, g.clock.Now())
		g.mu.Unlock()
		v, _, readErr := g.reread(ctx)
		if current, listed := v.instance(instance.ID); readErr != nil || listed && current.Phase != asg.Leaving {
			return fmt.Errorf("%w; %w", errors.Join(err, readErr), cloudprovider.ErrOutcomeUnknown)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.clock.Now()
	g.ledger.Terminated(instance.ID, true, now)
	g.ledger.Resized(desired, max(desired-instance.Weight, 0), now)
	g.reading = g.ledger.Correct(g.reading, now)
	return nil
}

func (g *group) requested(id string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ledger.Requested(id)
}

// instance finds an instance, with its weight filled in.
func (v view) instance(id string) (instance asg.Instance, listed bool) {
	i := slices.IndexFunc(v.Instances, func(i asg.Instance) bool { return i.ID == id })
	if i < 0 {
		return asg.Instance{}, false
	}
	instance = v.Instances[i]
	instance.Weight = v.description.weights.Of(instance)
	return instance, true
}

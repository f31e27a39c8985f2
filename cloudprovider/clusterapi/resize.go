package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (g *group) IncreaseSize(ctx context.Context, delta int) error {
	return g.change(ctx, "growing", func(ctx context.Context, s *state) error {
		_, replicas, err := g.provider.management.scale(ctx, s.object)
		r := s.inventory
		r.replicas = replicas
		raised := r.replicasFor(r.target() + min(delta, s.max+1))
		switch {
		case err != nil:
			return err
		case delta <= 0:
			return fmt.Errorf("the increase must be positive, not %d", delta)
		case raised > s.max:
			return fmt.Errorf("%d replicas and %d more would pass its maximum of %d", replicas, max(delta, raised-replicas), s.max)
		}
		return g.setReplicas(ctx, s, replicas, raised)
	})
}

// DecreaseTargetSize cancels only replicas that have no Machine. One that is
// stuck or has failed is removed with DeleteNodes.
func (g *group) DecreaseTargetSize(ctx context.Context, delta int) error {
	return g.change(ctx, "lowering the target of", func(ctx context.Context, s *state) error {
		r, err := g.freshInventory(ctx, s.object)
		switch {
		case err != nil:
			return err
		case delta >= 0:
			return fmt.Errorf("the change must be negative, not %d", delta)
		case delta < r.surplus():
			return fmt.Errorf("only %d of its replicas have no machine, not %d", max(-r.surplus(), 0), -delta)
		case r.replicas+delta < s.min:
			return fmt.Errorf("%d replicas would be below its minimum of %d", r.replicas+delta, s.min)
		}
		return g.setReplicas(ctx, s, r.replicas, r.replicas+delta)
	})
}

// DeleteNodes marks the Machines and then lowers the replicas, and refuses
// whenever Cluster API might remove any other Machine instead.
func (g *group) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.deleteDownTo(ctx, nodes, g.state.Load().min)
}

func (g *group) ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.deleteDownTo(ctx, nodes, 0)
}

func (g *group) deleteDownTo(ctx context.Context, nodes []*corev1.Node, minSize int) error {
	return g.change(ctx, "deleting from", func(ctx context.Context, s *state) error {
		r, err := g.freshInventory(ctx, s.object)
		if err != nil {
			return err
		}
		chosen, err := choose(nodes, r, s.inventory)
		if err != nil || len(chosen) == 0 {
			return err
		}
		if err := checkRemoval(r, chosen, minSize); err != nil {
			return err
		}
		if err := g.mark(ctx, r, chosen); err != nil {
			return err
		}
		// Marks that a failure leaves behind are cleared by the next deletion.
		return g.setReplicas(ctx, s, r.replicas, r.replicas-len(chosen))
	})
}

// choose finds the nodes' Machines, less those that are going or have gone since the last Refresh.
func choose(nodes []*corev1.Node, fresh, last inventory) ([]*machine, error) {
	var chosen []*machine
	leaving := fresh.leaving()
	for _, node := range nodes {
		id := node.Spec.ProviderID
		switch m := fresh.find(id); {
		case m == nil && slices.Contains(fresh.unowned, id):
			return nil, fmt.Errorf("%q has no Machine, so it cannot be chosen for deletion", id)
		case m == nil && last.find(id) == nil:
			return nil, fmt.Errorf("%q is not one of its machines", id)
		case m != nil && m.DeletionTimestamp == nil && !slices.Contains(leaving, m) && !slices.Contains(chosen, m):
			chosen = append(chosen, m)
		}
	}
	return chosen, nil
}

func checkRemoval(r inventory, chosen []*machine, minSize int) error {
	if obstacle := r.obstacle(chosen); obstacle != nil {
		return errors.New(obstacle.Message)
	}
	if surplus := r.surplus(); surplus < 0 || surplus > 0 && surplus < len(r.marked()) {
		return errors.New("its Machines do not match its replicas yet, so the wrong one might go; try again")
	}
	if remaining := r.replicas - len(chosen); remaining < minSize {
		return fmt.Errorf("%d replicas would be below its minimum of %d", remaining, minSize)
	}
	return nil
}

// mark leaves the annotation on just the chosen machines and those already leaving.
func (g *group) mark(ctx context.Context, r inventory, chosen []*machine) error {
	keep := slices.Concat(chosen, r.leaving())
	for _, m := range r.marked() {
		if slices.Contains(keep, m) {
			continue
		}
		if err := g.provider.management.annotate(ctx, m, r.markKey, ""); err != nil {
			return fmt.Errorf("clearing an earlier mark from Machine %s: %w", m.Name, err)
		}
	}
	for _, m := range chosen {
		if err := g.provider.management.annotate(ctx, m, r.markKey, ownMark); err != nil {
			return fmt.Errorf("marking Machine %s: %w", m.Name, err)
		}
	}
	return nil
}

func (g *group) change(ctx context.Context, doing string, act func(context.Context, *state) error) error {
	g.provider.talking.Lock()
	defer g.provider.talking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	s := g.state.Load()
	if s.err != nil {
		return s.err
	}
	if err := act(ctx, s); err != nil {
		return fmt.Errorf("%s %s: %w", doing, g.id, err)
	}
	return nil
}

func (g *group) setReplicas(ctx context.Context, s *state, from, to int) error {
	if err := g.provider.management.setReplicas(ctx, s.object, from, to); err != nil {
		return err
	}
	next := *s
	next.inventory.replicas = to
	g.state.Store(&next)
	return nil
}

// freshInventory reads past the watch, which may not show a mark set a moment ago.
func (g *group) freshInventory(ctx context.Context, known *scalable) (inventory, error) {
	m := g.provider.management
	raw, err := m.objects(known.Kind, known.Namespace).Get(ctx, known.Name, metav1.GetOptions{})
	if err != nil {
		return inventory{}, err
	}
	object, err := decode[scalable](raw)
	if err != nil {
		return inventory{}, err
	}
	// A MachinePool has no selector, and gives the empty one.
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		return inventory{}, err
	}
	machines, err := list[machine](ctx, m, kindMachine, object.Namespace, selector.String())
	if err != nil {
		return inventory{}, err
	}
	var sets []*scalable
	if object.Kind == kindDeployment {
		if sets, err = list[scalable](ctx, m, kindSet, object.Namespace, ""); err != nil {
			return inventory{}, err
		}
	}
	return makeInventories(append(sets, object), machines, m.group)[g.id], nil
}

package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tandem/tandem/cloudprovider"
)

// infrastructureTTL is how long an infrastructure template's status is kept. It
// is short, since a provider fills the status in some time after creation.
const infrastructureTTL = time.Minute

// infrastructureTimeout bounds the reading of all infrastructure templates in one Refresh.
const infrastructureTimeout = 10 * time.Second

type infrastructureKey struct {
	namespace string
	ref       reference
}

type infrastructureReading struct {
	infrastructure
	err error
	due time.Time
}

// Refresh lists the scalable objects, which are few, and takes the Machines from the watch.
func (p *provider) Refresh(ctx context.Context) error {
	p.talking.Lock()
	defer p.talking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	machines, err := p.machines.all(ctx)
	if err != nil {
		return err
	}
	objects, err := p.listScalables(ctx)
	if err != nil {
		return err
	}
	inventories := makeInventories(objects, machines, p.management.group)
	groups, byInstance := map[string]*group{}, map[string]*group{}
	infrastructures := map[infrastructureKey]infrastructureReading{}
	lookups, cancelLookups := context.WithTimeout(ctx, infrastructureTimeout)
	defer cancelLookups()
	for _, object := range objects {
		s, managed := p.read(object, inventories[object.id()])
		if !managed {
			continue
		}
		key := infrastructureKey{object.Namespace, object.Spec.Template.Spec.InfrastructureRef}
		infrastructures[key] = p.readInfrastructure(lookups, key)
		s.describe(infrastructures[key], p.defaultArch)

		g := cmp.Or(p.groups[object.id()], &group{id: object.id(), provider: p})
		g.state.Store(s)
		groups[g.id] = g
		for _, id := range s.inventory.ids() {
			byInstance[id] = g
		}
	}
	p.infrastructures = infrastructures
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups, p.byInstance = groups, byInstance
	return nil
}

func (p *provider) listScalables(ctx context.Context) ([]*scalable, error) {
	var all []*scalable
	for _, namespace := range p.selection.namespaces() {
		for _, kind := range []string{kindDeployment, kindSet, kindPool} {
			objects, err := list[scalable](ctx, p.management, kind, namespace, "")
			if err != nil {
				return nil, err
			}
			all = append(all, objects...)
		}
	}
	return all, nil
}

// read reports whether an object is a node group. A MachineDeployment's
// MachineSets are not, though they inherit its annotations.
func (p *provider) read(object *scalable, inventory inventory) (s *state, managed bool) {
	keys := p.management.group
	s = &state{object: object, inventory: inventory}
	s.min, s.max, managed, s.err = keys.bounds(object.Annotations)
	cluster := cmp.Or(object.Spec.ClusterName, object.Labels[keys.key(clusterName)])
	if !managed || ownerID(object.ObjectMeta, kindDeployment) != "" || !p.selection.selects(object, cluster) {
		return nil, false
	}
	if object.Spec.Replicas == nil {
		s.err = cmp.Or(s.err, errNoReplicas)
	}
	if s.err != nil {
		s.err = fmt.Errorf("cannot read %s: %w", object.id(), s.err)
	}
	s.options, s.notices = keys.options(object.Annotations)
	if object.replicasSetByTopology() {
		s.notices = append(s.notices, cloudprovider.Notice{
			Code: "ReplicasSetByTopology", Message: "its Cluster's topology sets its replicas, and would undo any change; remove replicas from the topology",
			BlocksScaleUp: true, BlocksScaleDown: true,
		})
	}
	if object.paused(keys) || object.DeletionTimestamp != nil {
		s.notices = append(s.notices, cloudprovider.Notice{
			Code: "GroupPaused", Message: "the object or its Cluster is paused or being deleted, so Cluster API would not resize it",
			BlocksScaleUp: true, BlocksScaleDown: true,
		})
	}
	return s, true
}

// readInfrastructure keeps the last good reading through a passing failure.
func (p *provider) readInfrastructure(ctx context.Context, key infrastructureKey) infrastructureReading {
	last, known := p.infrastructures[key]
	if key.ref.Kind == "" || time.Now().Before(last.due) {
		return last
	}
	infra, err := p.management.infrastructure(ctx, key.namespace, key.ref)
	switch {
	case err == nil || lasting(err):
		return infrastructureReading{infrastructure: infra, err: err, due: time.Now().Add(infrastructureTTL)}
	case known:
		return last
	default:
		return infrastructureReading{err: err}
	}
}

// describe adds the template. The infrastructure need not be readable if annotations give the size.
func (s *state) describe(infra infrastructureReading, defaultArch string) {
	template, notices := declareTemplate(s.object, infra.infrastructure, defaultArch)
	s.template, s.notices = template, slices.Concat(s.notices, notices)
	if capacity := template.Node.Status.Capacity; !capacity.Cpu().IsZero() && !capacity.Memory().IsZero() {
		return
	}
	ref := s.object.Spec.Template.Spec.InfrastructureRef
	why := fmt.Sprintf("%s %s publishes no capacity", ref.Kind, ref.Name)
	if infra.err != nil {
		why = fmt.Sprintf("%s %s cannot be read (%v)", ref.Kind, ref.Name, infra.err)
	}
	if s.min == 0 {
		s.notices = append(s.notices, cloudprovider.Notice{
			Code:    "TemplateIncomplete",
			Message: why + ", so only real nodes can show the group's size; set the " + capacityPrefix + "cpu and memory annotations",
		})
	}
}

package clusterapi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/cloudprovider"
)

// ownMark is the value of the delete-machine annotations that Tandem sets.
const ownMark = "tandem"

// stuckAfter is how long a Machine may take to be deleted before its replacement is no longer awaited.
const stuckAfter = 5 * time.Minute

// inventory is a group's machines beside the number that it asks for.
type inventory struct {
	replicas int
	machines []*machine
	// unowned are the provider IDs in a MachinePool that have no Machine.
	unowned []string
	// sets counts the MachineSets that ask for replicas.
	sets int
	// markKey is the delete-machine annotation.
	markKey string
	// deleting counts the Machines that are being deleted, and stuck those that have been for long.
	// A MachineSet counts both among its replicas, and so replaces neither.
	deleting, stuck int
	// ignoresMarks is set for a pool whose provider lets the cloud choose which instance goes.
	ignoresMarks bool
}

// makeInventories sorts machines into the objects at the top of their owners, by ID.
func makeInventories(objects []*scalable, machines []*machine, keys apiGroup) map[string]inventory {
	top, sets := map[string]string{}, map[string]int{}
	for _, object := range objects {
		id := object.id()
		top[id] = cmp.Or(ownerID(object.ObjectMeta, kindDeployment), id)
		if object.Kind == kindSet && ptr.Deref(object.Spec.Replicas, 0) > 0 {
			sets[top[id]]++
		}
	}
	slices.SortFunc(machines, func(a, b *machine) int { return cmp.Compare(a.Name, b.Name) })
	members, owned := map[string][]*machine{}, map[string]bool{}
	for _, m := range machines {
		id := top[cmp.Or(ownerID(m.ObjectMeta, kindSet), ownerID(m.ObjectMeta, kindPool))]
		members[id], owned[m.Spec.ProviderID] = append(members[id], m), true
	}
	inventories := map[string]inventory{}
	for _, object := range objects {
		id := object.id()
		r := inventory{
			replicas: int(ptr.Deref(object.Spec.Replicas, 0)), machines: members[id], sets: sets[id], markKey: keys.key(deleteName),
			unowned:      slices.DeleteFunc(slices.Clone(object.Spec.ProviderIDList), func(id string) bool { return owned[id] }),
			ignoresMarks: object.Spec.Template.Spec.InfrastructureRef.Kind == "AWSMachinePool",
		}
		for _, m := range r.machines {
			if m.DeletionTimestamp != nil && object.Kind != kindPool {
				if r.deleting++; time.Since(m.DeletionTimestamp.Time) > stuckAfter {
					r.stuck++
				}
			}
		}
		inventories[id] = r
	}
	return inventories
}

// ids are all the IDs by which the group's machines may be known.
func (r inventory) ids() []string {
	ids := slices.Clone(r.unowned)
	for _, m := range r.machines {
		ids = append(ids, m.standInID(), m.Spec.ProviderID)
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

func (r inventory) find(id string) *machine {
	for _, m := range r.machines {
		if id != "" && (id == m.Spec.ProviderID || id == m.standInID()) {
			return m
		}
	}
	return nil
}

// surplus is how many machines Cluster API has yet to remove; below zero, to create.
func (r inventory) surplus() int {
	present := len(r.unowned)
	for _, m := range r.machines {
		if m.DeletionTimestamp == nil {
			present++
		}
	}
	return present - r.replicas
}

// target is the replicas, less those that cannot be made until a stuck Machine is gone.
func (r inventory) target() int { return r.replicas - min(r.stuck, max(-r.surplus(), 0)) }

// replicasFor returns the replicas that bring the target to a higher one.
func (r inventory) replicasFor(target int) int {
	if present := r.replicas + r.surplus(); target > present {
		return target + r.stuck
	}
	return target
}

// marked are the machines that Cluster API will remove first.
func (r inventory) marked() []*machine {
	return slices.DeleteFunc(slices.Clone(r.machines), func(m *machine) bool {
		_, marked := m.Annotations[r.markKey]
		return !marked || m.DeletionTimestamp != nil
	})
}

// leaving are the marked machines for which the replicas have been lowered. A
// mark alone proves nothing: whoever set it may have stopped before lowering them.
func (r inventory) leaving() []*machine {
	if marked := r.marked(); r.sets <= 1 && r.surplus() >= len(marked) {
		return marked
	}
	return nil
}

func (r inventory) instances() []cloudprovider.Instance {
	leaving := r.leaving()
	instances := make([]cloudprovider.Instance, 0, len(r.machines)+len(r.unowned))
	for _, m := range r.machines {
		instances = append(instances, m.instance(slices.Contains(leaving, m)))
	}
	for _, id := range r.unowned {
		instances = append(instances, cloudprovider.Instance{ID: id, State: cloudprovider.InstanceRunning})
	}
	return instances
}

// obstacle says why lowering the replicas might remove a machine other than the
// chosen ones, or is nil.
func (r inventory) obstacle(chosen []*machine) *cloudprovider.Notice {
	blocked := func(code, message string) *cloudprovider.Notice {
		return &cloudprovider.Notice{Code: code, Message: message, BlocksScaleDown: true}
	}
	if r.sets > 1 {
		return blocked("RolloutInProgress", "a rollout is under way, and Cluster API would choose which MachineSet to shrink")
	}
	if r.ignoresMarks {
		return blocked("PoolIgnoresMarks", "an AWSMachinePool only lowers its desired capacity, so AWS could terminate a node that was not drained")
	}
	if r.deleting > 0 && r.surplus() < 0 {
		return blocked("MachineDeleting", "a Machine that is being deleted holds one of its replicas, so lowering them would remove no other")
	}
	if len(r.unowned) > 0 {
		return blocked("NoPoolMachines", "some of the pool's instances have no Machine, so Tandem cannot choose which one goes")
	}
	leaving := r.leaving()
	for _, m := range r.marked() {
		if m.Annotations[r.markKey] != ownMark && !slices.Contains(leaving, m) && !slices.Contains(chosen, m) {
			return blocked("MachineMarked", fmt.Sprintf("Machine %s has the annotation %s and would go first; remove one or the other", m.Name, r.markKey))
		}
	}
	return nil
}

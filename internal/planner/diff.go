package planner

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
)

// Diff lets the cluster settle without a change and with it, and sizes both for their peaks.
// The two States share every object that the change leaves as it is.
func Diff(before, after *cluster.State, config Config) (*plan.DiffReport, error) {
	old, changed := &side{settler: newSettler(before, config)}, &side{settler: newSettler(after, config)}
	touched := changed.rollOut(before)
	if err := cmp.Or(old.measure(before), changed.measure(after)); err != nil {
		return nil, err
	}
	report := &plan.DiffReport{
		APIVersion: plan.APIVersion, Kind: plan.KindDiffReport, Time: before.Now.UTC(), Priced: old.priced && changed.priced,
		Workloads: workloadChanges(old, changed, touched), Skipped: listed(after.Skipped),
	}
	report.Findings = newFindings(old.findings, changed.findings)
	// Fewer replicas do cost more if their budget then allows no eviction.
	blocks := slices.ContainsFunc(report.Findings, func(f plan.Finding) bool { return f.Code == plan.PDBAllowsNoEviction })
	if !blocks && contradicts(report.Workloads, changed.cost().Hourly-old.cost().Hourly) && sameNodesAndPods(before, after) {
		if err := changed.settleFrom(old.settler, before, after); err != nil {
			return nil, err
		}
	}
	if old.exceedsPeak() || changed.exceedsPeak() {
		if err := cmp.Or(old.growToPeak(before), changed.growToPeak(after)); err != nil {
			return nil, err
		}
	}
	report.Before, report.After, report.NodeGroups = old.totals(), changed.totals(), groupChanges(old.sizes(), changed.sizes())
	report.Unplaced = newlyUnplaced(old, changed)
	return report, nil
}

// contradicts reports whether the cost moves one way though every workload's requests move the other.
func contradicts(changes []plan.WorkloadChange, added float64) bool {
	agrees := func(w plan.WorkloadChange) bool {
		return float64(w.After.CPU-w.Before.CPU)*added > 0 || float64(w.After.Memory-w.Before.Memory)*added > 0 || (w.After.RequestsHourly-w.Before.RequestsHourly)*added > 0
	}
	resized := func(w plan.WorkloadChange) bool { return w.After.RequestsHourly != w.Before.RequestsHourly }
	return added != 0 && slices.ContainsFunc(changes, resized) && !slices.ContainsFunc(changes, agrees)
}

func sameNodesAndPods(a, b *cluster.State) bool {
	return slices.Equal(a.Nodes, b.Nodes) && slices.Equal(a.Pods, b.Pods) && reflect.DeepEqual(a.NodeGroups, b.NodeGroups)
}

// settleFrom makes the change in the cluster that has settled without it. Which nodes
// go depends on the order of removals, and this way the luck of that order is the same on both sides.
func (s *side) settleFrom(old *settler, before, after *cluster.State) error {
	again, settled := newSettler(after, s.config), old.state
	state := &again.state
	state.NodeGroups, state.Nodes, state.Pods, state.CSINodes = settled.NodeGroups, settled.Nodes, settled.Pods, settled.CSINodes
	state.ResourceSlices, state.VolumeAttachments = settled.ResourceSlices, settled.VolumeAttachments
	state.PersistentVolumes = edited(settled.PersistentVolumes, after.PersistentVolumes, nil)
	state.PersistentVolumeClaims = edited(settled.PersistentVolumeClaims, after.PersistentVolumeClaims, nil)
	state.ResourceClaims = edited(settled.ResourceClaims, after.ResourceClaims, nil)
	again.groups, again.unchecked = old.groups, old.unchecked.Clone()
	again.rollOut(before)
	// The others have had their say.
	state.Autoscalers = slices.DeleteFunc(slices.Clone(state.Autoscalers), sets.New(before.Autoscalers...).Has)
	if err := again.grow(nil); err != nil {
		return err
	}
	err := again.shrink()
	s.state = again.state
	return err
}

func workloadChanges(old, changed *side, touched sets.Set[workloadKey]) []plan.WorkloadChange {
	size := func(s *side, key workloadKey) plan.WorkloadSize {
		w := cmp.Or(s.workloads[key], &workloadSize{})
		w.RequestsHourly, w.PeakReplicas = provision.RoundCost(w.size*cmp.Or(old.rate, changed.rate)), max(w.PeakReplicas, w.Replicas)
		return w.WorkloadSize
	}
	changes := []plan.WorkloadChange{}
	for key := range sets.KeySet(old.workloads).Union(sets.KeySet(changed.workloads)) {
		kind, name, _ := strings.Cut(key.owner, "/")
		if before, after := size(old, key), size(changed, key); before != after || touched.Has(key) {
			changes = append(changes, plan.WorkloadChange{Namespace: key.namespace, Kind: kind, Name: name, Before: before, After: after})
		}
	}
	slices.SortFunc(changes, func(a, b plan.WorkloadChange) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
	})
	return changes
}

func groupChanges(before, after map[string]int) []plan.GroupChange {
	changes := []plan.GroupChange{}
	for _, name := range slices.Sorted(maps.Keys(sets.KeySet(before).Union(sets.KeySet(after)))) {
		if before[name] != after[name] {
			changes = append(changes, plan.GroupChange{Name: name, Before: before[name], After: after[name]})
		}
	}
	return changes
}

// newlyUnplaced lists the pods of each workload that has more without a node than before: once settled, or else at peak.
func newlyUnplaced(old, changed *side) []plan.Unplaced {
	keyOf := func(u plan.Unplaced) workloadKey {
		namespace, name, _ := strings.Cut(u.Pod, "/")
		return workloadKey{namespace, cmp.Or(u.Owner, "Pod/"+name)}
	}
	var unplaced []plan.Unplaced
	told := sets.New[workloadKey]()
	for _, lists := range [][2][]plan.Unplaced{{old.unplaced, changed.unplaced}, {old.peakUnplaced, changed.peakUnplaced}} {
		excused := map[workloadKey]int{}
		for _, u := range lists[0] {
			excused[keyOf(u)]++
		}
		for _, u := range lists[1] {
			if excused[keyOf(u)]--; excused[keyOf(u)] < 0 && !told.Has(keyOf(u)) {
				unplaced = append(unplaced, u)
			}
		}
		for _, u := range unplaced {
			told.Insert(keyOf(u))
		}
	}
	return sortedUnplaced(unplaced)
}

// newFindings goes by code and object, since messages hold amounts. It keeps those that say how far the costs can be trusted.
func newFindings(before, after []plan.Finding) []plan.Finding {
	identity := func(f plan.Finding) plan.Finding {
		// Which group gets a driver's volumes is a matter of packing.
		if f.Code == plan.UnknownAttachLimit {
			return plan.Finding{Code: f.Code, Message: f.Message}
		}
		return plan.Finding{Code: f.Code, Object: f.Object}
	}
	known := sets.New[plan.Finding]()
	for _, f := range before {
		known.Insert(identity(f))
	}
	caveats := []plan.FindingCode{plan.NoNodeGroups, plan.NoPrices, plan.InferredNodeGroups}
	return slices.DeleteFunc(after, func(f plan.Finding) bool {
		return known.Has(identity(f)) && !slices.Contains(caveats, f.Code)
	})
}

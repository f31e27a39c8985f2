package engine

import (
	"maps"
	"slices"

	"github.com/go-logr/logr"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/dynamic-resource-allocation/structured"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"
)

// Devices serves resource claims, slices and device classes to the DRA plugin.
type Devices struct {
	// Slices may be changed between two pods.
	Slices []*resourcev1.ResourceSlice
	// TaintRules are set once, before the first pod.
	TaintRules []*resourcev1.DeviceTaintRule

	// tainted has each slice as the rules leave it.
	tainted  map[*resourcev1.ResourceSlice]*resourcev1.ResourceSlice
	claims   claimTracker
	classes  deviceClasses
	resolver *extendedresourcecache.ExtendedResourceCache
}

var _ fwk.SharedDRAManager = (*Devices)(nil)

func newDevices() *Devices {
	return &Devices{
		tainted:  map[*resourcev1.ResourceSlice]*resourcev1.ResourceSlice{},
		claims:   claimTracker{byKey: map[types.NamespacedName]*resourcev1.ResourceClaim{}},
		resolver: extendedresourcecache.NewExtendedResourceCache(logr.Discard()),
	}
}

// AddClass makes a device class known.
func (d *Devices) AddClass(class *resourcev1.DeviceClass) {
	d.classes = append(d.classes, class)
	d.resolver.OnAdd(class, true)
}

// Claim returns the claim stored under the key, or nil.
func (d *Devices) Claim(key types.NamespacedName) *resourcev1.ResourceClaim {
	return d.claims.byKey[key]
}

// SetClaim stores a claim, or deletes the key's if it is nil.
func (d *Devices) SetClaim(key types.NamespacedName, claim *resourcev1.ResourceClaim) {
	d.claims.allocated = nil
	if claim == nil {
		delete(d.claims.byKey, key)
		return
	}
	d.claims.byKey[key] = claim
}

// TakeAllocations returns the claims that Reserve has allocated since the last
// call. They take effect when they are passed to SetClaim.
func (d *Devices) TakeAllocations() []*resourcev1.ResourceClaim {
	taken := d.claims.signalled
	d.claims.signalled = nil
	return taken
}

// ResourceClaims implements fwk.SharedDRAManager.
func (d *Devices) ResourceClaims() fwk.ResourceClaimTracker { return &d.claims }

// ResourceSlices implements fwk.SharedDRAManager.
func (d *Devices) ResourceSlices() fwk.ResourceSliceLister { return d }

// DeviceClasses implements fwk.SharedDRAManager.
func (d *Devices) DeviceClasses() fwk.DeviceClassLister { return d.classes }

// DeviceClassResolver implements fwk.SharedDRAManager.
func (d *Devices) DeviceClassResolver() fwk.DeviceClassResolver { return d.resolver }

// ListWithDeviceTaintRules implements fwk.ResourceSliceLister.
func (d *Devices) ListWithDeviceTaintRules() ([]*resourcev1.ResourceSlice, error) {
	listed := slices.Clone(d.Slices)
	if len(d.TaintRules) == 0 {
		return listed, nil
	}
	for i, slice := range listed {
		if d.tainted[slice] == nil {
			d.tainted[slice] = withTaints(slice, d.TaintRules)
		}
		listed[i] = d.tainted[slice]
	}
	return listed, nil
}

// withTaints applies the rules to a slice. The scheduler's own code for this needs running informers.
func withTaints(slice *resourcev1.ResourceSlice, rules []*resourcev1.DeviceTaintRule) *resourcev1.ResourceSlice {
	matches := func(wanted *string, actual string) bool { return wanted == nil || *wanted == actual }
	tainted := *slice
	tainted.Spec.Devices = slices.Clone(slice.Spec.Devices)
	for _, rule := range rules {
		selector := rule.Spec.DeviceSelector
		if selector == nil || !matches(selector.Driver, slice.Spec.Driver) || !matches(selector.Pool, slice.Spec.Pool.Name) {
			continue
		}
		for i := range tainted.Spec.Devices {
			if device := &tainted.Spec.Devices[i]; matches(selector.Device, device.Name) {
				device.Taints = append(slices.Clip(device.Taints), rule.Spec.Taint)
			}
		}
	}
	return &tainted
}

type deviceClasses []*resourcev1.DeviceClass

func (c deviceClasses) List() ([]*resourcev1.DeviceClass, error) { return c, nil }

func (c deviceClasses) Get(name string) (*resourcev1.DeviceClass, error) {
	for _, class := range c {
		if class.Name == name {
			return class, nil
		}
	}
	return nil, apierrors.NewNotFound(resourcev1.Resource("deviceclasses"), name)
}

type claimTracker struct {
	byKey     map[types.NamespacedName]*resourcev1.ResourceClaim
	signalled []*resourcev1.ResourceClaim
	// allocated is nil after a change.
	allocated *structured.AllocatedState
}

func (t *claimTracker) List() ([]*resourcev1.ResourceClaim, error) {
	return slices.Collect(maps.Values(t.byKey)), nil
}

func (t *claimTracker) Get(namespace, name string) (*resourcev1.ResourceClaim, error) {
	if claim := t.byKey[types.NamespacedName{Namespace: namespace, Name: name}]; claim != nil {
		return claim, nil
	}
	return nil, apierrors.NewNotFound(resourcev1.Resource("resourceclaims"), name)
}

func (t *claimTracker) ListAllAllocatedDevices() (sets.Set[structured.DeviceID], error) {
	state, err := t.GatherAllocatedState()
	return state.AllocatedDevices, err
}

func (t *claimTracker) GatherAllocatedState() (*structured.AllocatedState, error) {
	if t.allocated != nil {
		return t.allocated, nil
	}
	t.allocated = &structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	for _, claim := range t.byKey {
		if claim.Status.Allocation != nil {
			for _, result := range claim.Status.Allocation.Devices.Results {
				t.count(result)
			}
		}
	}
	return t.allocated, nil
}

func (t *claimTracker) count(result resourcev1.DeviceRequestAllocationResult) {
	device := structured.MakeDeviceID(result.Driver, result.Pool, result.Device)
	switch {
	case ptr.Deref(result.AdminAccess, false):
	case result.ShareID == nil:
		t.allocated.AllocatedDevices.Insert(device)
	default:
		t.allocated.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(device, result.ShareID))
		t.allocated.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(device, result.ConsumedCapacity))
	}
}

func (t *claimTracker) SignalClaimPendingAllocation(_ types.UID, claim *resourcev1.ResourceClaim) error {
	t.signalled = append(t.signalled, claim)
	return nil
}

// An allocation is never in flight here, and nothing is written to an API server.
func (*claimTracker) GetPendingAllocation(types.UID) *resourcev1.AllocationResult { return nil }
func (*claimTracker) MaybeRemoveClaimPendingAllocation(types.UID, bool) bool      { return false }
func (*claimTracker) AssumeClaimAfterAPICall(*resourcev1.ResourceClaim) error     { return nil }
func (*claimTracker) AssumedClaimRestore(string, string)                          {}

package learn

import (
	"cmp"
	"maps"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/csi"
)

// Driver is a CSI driver that the group's nodes run.
type Driver struct {
	csi.NodeDriver
	// Firm limits were read from settled nodes and will not fall, so they may
	// overrule a lower declared limit. Others only lower it.
	Firm bool `json:"firm,omitempty"`
}

type driverVotes struct {
	example csi.NodeDriver
	limits  []int32
	settled bool
}

// agreeOnDrivers polls all ready nodes, not only the newest: it is the old and
// busy ones that show how low a limit falls.
func agreeOnDrivers(ready []Sample, prior Prior, previous []Driver) (drivers []Driver, complete bool) {
	voters := filter(ready, func(s Sample) bool { return s.CSINode != nil })
	votes := countDrivers(voters)
	complete = !allYoung(voters)
	known := map[string]Driver{}
	for _, d := range previous {
		if !complete || votes[d.Name] != nil {
			known[d.Name] = d
		}
	}
	for name, v := range votes {
		if !equipped(voters, func(s Sample) bool { return hasDriver(s.CSINode, name) }) {
			delete(known, name)
			continue
		}
		d := Driver{NodeDriver: v.example, Firm: v.settled && !prior.Mixed && !prior.LimitFalls(name)}
		if len(v.limits) > 0 {
			d.Limit = ptr.To(cautious(v.limits, cmp.Compare[int32]))
		}
		if before := known[name]; !d.Firm && before.Limit != nil && d.Limit != nil && *before.Limit <= *d.Limit {
			d = before
		}
		known[name] = d
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		drivers = append(drivers, known[name])
	}
	return drivers, complete
}

func countDrivers(voters []Sample) map[string]*driverVotes {
	votes := map[string]*driverVotes{}
	for _, s := range voters {
		for _, d := range csi.DriversOf(s.CSINode) {
			v := votes[d.Name]
			if v == nil {
				v = &driverVotes{example: d}
				votes[d.Name] = v
			}
			if d.Limit != nil {
				v.limits = append(v.limits, *d.Limit)
			}
			v.settled = v.settled || s.settled()
		}
	}
	return votes
}

func hasDriver(node *storagev1.CSINode, name string) bool {
	return slices.ContainsFunc(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == name })
}

package flags

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/provision"
)

const gibibyte = 1 << 30

func growthFlags(s *Settings) topic {
	c, b, floors := &s.Planner.Grow, &s.Planner.Grow.Balance, &s.Planner.Shrink
	expanders := parsed("string", &c.Expanders, provision.ParseExpanders, func(chain []provision.Expander) string { return joined(chain, ",") })
	return topic{"Scale-up", Planning, []flag{
		{"expander", expanders, "A chain of `priority`, `least-waste`, `most-pods`, `least-nodes`, `price`, `random` and `grpc` that narrows the groups. With none, the cheapest mix decides; Cluster Autoscaler's default is `least-waste`.", works},
		{"grpc-expander-url", text(&s.Expander.URL), "The server of `--expander=grpc`, as `HOST:PORT`.", works},
		{"grpc-expander-cert", text(&s.Expander.CertFile), "Path of the certificate that signed that server's own.", works},
		{"max-nodes-total", count(&c.MaxNodesTotal), "Cap on the cluster's nodes; 0 is none.", works},
		{"cores-total", bounds(&floors.MinCores, &c.MaxCores, 1), "Bounds on the cluster's cores, as `MIN:MAX`.", works},
		{"memory-total", bounds(&floors.MinMemoryBytes, &c.MaxMemoryBytes, gibibyte), "Bounds on the cluster's memory in GiB, as `MIN:MAX`.", works},
		{"gpu-total", gpuBounds(&s.Planner), "Bounds on the cluster's GPUs of one type, as `TYPE:MIN:MAX`.", works},
		{"capacity-quotas-enabled", boolean(&c.CapacityQuotas), "Keep new nodes within the CapacityQuotas, and write their status.", works},
		{"max-nodes-per-scaleup", count(&c.MaxNodesPerScaleUp), "Cap on one order; 0 is none.", works},
		{"max-forecast-nodes", count(&c.MaxForecastNodes), "Cap on the nodes that hold only forecast pods; 0 buys none.", added},
		{"max-spot-share", ratio(&c.MaxSpotShare), "The largest share of the cluster's cpu that growth or consolidation may put on spot nodes.", added},
		{"enforce-node-group-min-size", boolean(&c.EnforceMinSize), "Grow groups that are below their minimum.", works},
		{"steer-pods", boolean(&c.Steer), "Keep each new node for the pods that it was ordered for, with a taint and a toleration. Needs the right to patch pods.", added},
		{"balance-similar-node-groups", boolean(&b.Enabled), "Split growth among groups that are alike.", works},
		{"balancing-ignore-label", repeated(&b.IgnoreLabels), "A label in which alike groups may differ.", works},
		{"balancing-label", repeated(&b.OnlyLabels), "Groups are alike if they agree on these labels, whatever else.", works},
		{"memory-difference-ratio", ratio(&b.MemoryRatio), "How far alike groups' memory may differ.", works},
		{"max-allocatable-difference-ratio", ratio(&b.AllocatableRatio), "How far their allocatable resources may differ.", works},
		{"max-free-difference-ratio", ratio(&b.FreeRatio), "How far what DaemonSets leave them may differ.", works},
	}}
}

// bounds takes MIN:MAX in units of the given size.
func bounds(least, most *int64, unit int64) *value {
	return custom("string", fmt.Sprintf("%d:%d", *least/unit, *most/unit), func(text string) (err error) {
		*least, *most, err = parseBounds(text, unit)
		return err
	})
}

func gpuBounds(config *planner.Config) *value {
	config.Shrink.MinGPUs, config.Grow.MaxGPUs = map[string]int64{}, map[string]int64{}
	return custom("repeated", "", func(text string) (err error) {
		kind, rest, _ := strings.Cut(text, ":")
		if kind == "" || strings.Count(rest, ":") != 1 {
			return errors.New("must be TYPE:MIN:MAX")
		}
		config.Shrink.MinGPUs[kind], config.Grow.MaxGPUs[kind], err = parseBounds(rest, 1)
		return err
	})
}

func parseBounds(text string, unit int64) (least, most int64, err error) {
	left, right, _ := strings.Cut(text, ":")
	least, leftErr := strconv.ParseInt(left, 10, 64)
	most, rightErr := strconv.ParseInt(right, 10, 64)
	switch {
	case leftErr != nil || rightErr != nil || least < 0:
		return 0, 0, errors.New("must be MIN:MAX, two whole numbers of zero or more")
	case least > most:
		return 0, 0, errors.New("the minimum must not exceed the maximum")
	case most > math.MaxInt64/unit:
		return 0, 0, errors.New("the maximum is too large; its unit is GiB")
	}
	return least * unit, most * unit, nil
}

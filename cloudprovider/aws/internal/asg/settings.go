package asg

import (
	"fmt"

	"github.com/tandem/tandem/cloudprovider/internal/declare"
)

// Settings are the facts about nodes that no AWS API gives.
type Settings struct {
	Region string
	// MemoryOverhead is the share of advertised memory that the kernel keeps.
	MemoryOverhead float64
	// PrefixDelegation gives each address slot of an interface a /28.
	PrefixDelegation bool
	// FixedPods, unless 0, is the pod limit whatever the interfaces allow.
	FixedPods int64
}

// ParseSettings reads the values of --aws-pod-limit and --aws-memory-overhead.
func ParseSettings(podLimit string, memoryOverhead float64) (Settings, error) {
	if valid := memoryOverhead >= 0 && memoryOverhead < 1; !valid {
		return Settings{}, fmt.Errorf("--aws-memory-overhead=%v: want a share from 0 to below 1", memoryOverhead)
	}
	s := Settings{MemoryOverhead: memoryOverhead, PrefixDelegation: podLimit == "prefix"}
	if podLimit == "eni" || s.PrefixDelegation {
		return s, nil
	}
	pods, err := declare.ParseCount(podLimit)
	if err != nil || pods == 0 {
		return Settings{}, fmt.Errorf("--aws-pod-limit=%q: want eni, prefix or a number of pods", podLimit)
	}
	s.FixedPods = int64(pods)
	return s, nil
}

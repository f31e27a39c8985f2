package simulator

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"

	"github.com/tandem/tandem/simulator/internal/engine"
)

// Profile is a scheduler profile: which plugins run, and with what arguments.
type Profile struct {
	config *config.KubeSchedulerProfile
	idle   *sync.Pool

	ignoredResources []string
	ignoredGroups    []string
	defaultSpread    []corev1.TopologySpreadConstraint
}

var defaultProfile = sync.OnceValues(func() (*Profile, error) {
	defaults, err := latest.Default()
	if err != nil {
		return nil, fmt.Errorf("defaulting the scheduler configuration: %w", err)
	}
	return newProfile(&defaults.Profiles[0]), nil
})

// LoadProfile reads a KubeSchedulerConfiguration that has one profile.
func LoadProfile(data []byte) (*Profile, error) {
	object, kind, err := scheme.Codecs.UniversalDecoder().Decode(data, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("decoding the scheduler configuration: %w", err)
	}
	configuration, ok := object.(*config.KubeSchedulerConfiguration)
	if !ok {
		return nil, fmt.Errorf("want a KubeSchedulerConfiguration, got a %s", kind.Kind)
	}
	configuration.APIVersion = kind.GroupVersion().String()
	if err := validation.ValidateKubeSchedulerConfiguration(configuration); err != nil {
		return nil, fmt.Errorf("invalid scheduler configuration: %w", err)
	}
	if n := len(configuration.Profiles); n != 1 {
		return nil, fmt.Errorf("the scheduler configuration has %d profiles; keep the one to simulate", n)
	}
	if len(configuration.Extenders) > 0 {
		return nil, errors.New("the scheduler configuration has extenders, which cannot be simulated; remove them")
	}
	profile := newProfile(&configuration.Profiles[0])
	// Unknown plugins and bad arguments show only when the plugins are built.
	if _, err := engine.New(profile.config); err != nil {
		return nil, err
	}
	return profile, nil
}

// engine reuses that of a closed simulation, since building the plugins takes longer than planning a small cluster.
func (p *Profile) engine() (*engine.Engine, error) {
	if e, found := p.idle.Get().(*engine.Engine); found {
		return e, nil
	}
	return engine.New(p.config)
}

func newProfile(c *config.KubeSchedulerProfile) *Profile {
	p := &Profile{config: c, idle: &sync.Pool{}}
	for _, plugin := range c.PluginConfig {
		switch args := plugin.Args.(type) {
		case *config.NodeResourcesFitArgs:
			p.ignoredResources, p.ignoredGroups = args.IgnoredResources, args.IgnoredResourceGroups
		case *config.PodTopologySpreadArgs:
			p.defaultSpread = hardOnly(args.DefaultConstraints)
		}
	}
	return p
}

// ignores says whether NodeResourcesFit is told to pass over an extended resource.
func (p *Profile) ignores(name corev1.ResourceName) bool {
	group, _, extended := strings.Cut(string(name), "/")
	return extended && (slices.Contains(p.ignoredResources, string(name)) || slices.Contains(p.ignoredGroups, group))
}

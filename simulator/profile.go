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
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/tandem/tandem/simulator/internal/engine"
)

// Profile is a scheduler's configuration: which plugins run for the pods of each scheduler name, and with what arguments.
type Profile struct {
	// configs begins with the one for pods whose scheduler name has none.
	configs []config.KubeSchedulerProfile
	idle    *sync.Pool
}

var defaultProfile = sync.OnceValues(func() (*Profile, error) {
	defaults, err := latest.Default()
	if err != nil {
		return nil, fmt.Errorf("defaulting the scheduler configuration: %w", err)
	}
	return &Profile{configs: defaults.Profiles, idle: &sync.Pool{}}, nil
})

// LoadProfile reads a KubeSchedulerConfiguration. A single profile is for all pods. Of several, each is for
// the pods that name it, and default-scheduler's, or else the stock one, is also for the rest.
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
	if len(configuration.Extenders) > 0 {
		return nil, errors.New("the scheduler configuration has extenders, which cannot be simulated; remove them")
	}
	profile := &Profile{configs: configuration.Profiles, idle: &sync.Pool{}}
	if at := slices.Index(profile.SchedulerNames(), corev1.DefaultSchedulerName); at >= 0 {
		profile.configs[0], profile.configs[at] = profile.configs[at], profile.configs[0]
	} else if len(profile.configs) > 1 {
		stock, err := defaultProfile()
		if err != nil {
			return nil, err
		}
		profile.configs = slices.Concat(stock.configs, profile.configs)
	}
	// Unknown plugins and bad arguments show only when the plugins are built.
	if _, err := engine.New(profile.configs); err != nil {
		return nil, err
	}
	return profile, nil
}

// SchedulerNames returns the names that have a profile of their own.
func (p *Profile) SchedulerNames() []string {
	list := make([]string, len(p.configs))
	for i := range p.configs {
		list[i] = p.configs[i].SchedulerName
	}
	return list
}

// engine reuses that of a closed simulation, since building the plugins takes longer than planning a small cluster.
func (p *Profile) engine() (*engine.Engine, error) {
	if e, found := p.idle.Get().(*engine.Engine); found {
		return e, nil
	}
	return engine.New(p.configs)
}

// pluginSet is one profile's plugins, sorted by how long their PreFilter state stays true.
type pluginSet struct {
	schedulerName string
	all           []engine.Plugin
	// node plugins read only the Node object, so even their verdicts can be kept.
	node []*engine.Plugin
	// shared plugins' state holds for a whole class.
	shared []*engine.Plugin
	// claim plugins' state is made for each pod. volume are those of them that a pod without devices needs.
	claim, volume []*engine.Plugin
	// spread and affinity read other nodes, and are nil if switched off.
	spread, affinity *engine.Plugin
	fitsResources    bool

	ignoredResources, ignoredGroups []string
	defaultSpread                   []corev1.TopologySpreadConstraint
}

func newPluginSet(c *config.KubeSchedulerProfile, plugins []engine.Plugin) *pluginSet {
	set := &pluginSet{schedulerName: c.SchedulerName, all: plugins}
	for i := range plugins {
		switch plugin := &plugins[i]; plugin.Name() {
		case names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodeDeclaredFeatures:
			set.node = append(set.node, plugin)
		case names.VolumeRestrictions, names.NodeVolumeLimits, names.VolumeBinding, names.VolumeZone:
			set.claim, set.volume = append(set.claim, plugin), append(set.volume, plugin)
		case names.DynamicResources:
			set.claim = append(set.claim, plugin)
		case names.PodTopologySpread:
			set.spread = plugin
		case names.InterPodAffinity:
			set.affinity = plugin
		default:
			set.shared = append(set.shared, plugin)
			set.fitsResources = set.fitsResources || plugin.Name() == names.NodeResourcesFit
		}
	}
	for _, plugin := range c.PluginConfig {
		switch args := plugin.Args.(type) {
		case *config.NodeResourcesFitArgs:
			set.ignoredResources, set.ignoredGroups = args.IgnoredResources, args.IgnoredResourceGroups
		case *config.PodTopologySpreadArgs:
			set.defaultSpread = hardOnly(args.DefaultConstraints)
		}
	}
	return set
}

// ignores says whether NodeResourcesFit is told to pass over an extended resource.
func (p *pluginSet) ignores(name corev1.ResourceName) bool {
	group, _, extended := strings.Cut(string(name), "/")
	return extended && (slices.Contains(p.ignoredResources, string(name)) || slices.Contains(p.ignoredGroups, group))
}

func (p *pluginSet) names() []string {
	list := make([]string, len(p.all))
	for i, plugin := range p.all {
		list[i] = plugin.Name()
	}
	return list
}

func (s *Simulator) pluginsOf(pod *corev1.Pod) *pluginSet {
	for _, set := range s.plugins[1:] {
		if set.schedulerName == pod.Spec.SchedulerName {
			return set
		}
	}
	return s.plugins[0]
}

// Plugins names the Filter plugins that every profile runs, in order.
func (s *Simulator) Plugins() []string {
	list := s.plugins[0].names()
	for _, set := range s.plugins[1:] {
		list = slices.DeleteFunc(list, func(name string) bool { return !slices.Contains(set.names(), name) })
	}
	return list
}

// PluginsFor names the Filter plugins of the pod's own profile, in order.
func (s *Simulator) PluginsFor(pod *corev1.Pod) []string { return s.pluginsOf(pod).names() }

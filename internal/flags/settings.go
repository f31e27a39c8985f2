package flags

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"

	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/simulator"
)

// Settings is what the flags say.
type Settings struct {
	Cluster    Cluster
	Provider   Provider
	Planner    planner.Config
	Controller controller.Options
	Logging    Logging

	schedulerConfigFile string
	featureGates        map[string]bool
}

// Provider chooses and configures the cloud provider.
type Provider struct {
	Name                     string
	CloudConfig              string
	AutoDiscovery            []string
	Nodes                    []string
	CloudConfigAuthoritative bool
	AWSPodLimit              string
	AWSPriceFile             string
	AWSMemoryOverhead        float64
}

func defaultSettings() Settings {
	return Settings{
		Cluster: defaultCluster(),
		// The AWS package's own defaults would bring its SDK into every test here; a test of cmd/tandem compares them.
		Provider:     Provider{AWSPodLimit: "eni", AWSMemoryOverhead: 0.075},
		Planner:      planner.DefaultConfig(),
		Controller:   controller.DefaultOptions(),
		Logging:      defaultLogging(),
		featureGates: map[string]bool{},
	}
}

// Settings checks the parsed flags together, and returns what they say. Its error names every problem.
func (f *Flags) Settings() (Settings, error) {
	var problems []error
	for row := range f.rows {
		if row.fate == refused && row.value.String() != row.value.initial {
			problems = append(problems, fmt.Errorf("--%s=%s is refused: %s", row.name, row.value, plain(row.help)))
		}
	}
	if f.Given("drain-priority-config") && f.Given("max-graceful-termination-sec") {
		problems = append(problems, errors.New("--drain-priority-config and --max-graceful-termination-sec exclude each other"))
	}
	demand := f.settings.Planner.Demand
	for _, name := range demand.BypassedSchedulers {
		if len(demand.AllowedSchedulers) > 0 && !slices.Contains(demand.AllowedSchedulers, name) {
			problems = append(problems, fmt.Errorf("--bypassed-scheduler-names has %q, which --allowed-scheduler-names lacks", name))
		}
	}
	return f.settings, errors.Join(append(problems, f.settings.Controller.Validate())...)
}

// Ignored is a flag that was given and has no effect.
type Ignored struct{ Flag, Why string }

// Ignored lists the flags to log one line about.
func (f *Flags) Ignored() []Ignored {
	var list []Ignored
	for row := range f.rows {
		if row.fate == ignored && row.value.given {
			list = append(list, Ignored{"--" + row.name, plain(row.help)})
		}
	}
	// Gates come and go with each release, and a stale one should not stop a swap.
	known := utilfeature.DefaultMutableFeatureGate.GetAll()
	for _, name := range slices.Sorted(maps.Keys(f.settings.featureGates)) {
		if _, ok := known[featuregate.Feature(name)]; !ok {
			list = append(list, Ignored{"--feature-gates=" + name, "This version of Kubernetes has no such gate."})
		}
	}
	return list
}

// plain drops the backticks that the docs page wants.
func plain(help string) string { return strings.ReplaceAll(help, "`", "") }

// LoadScheduler sets the process's feature gates, which the scheduler's plugins
// read, and then loads the profile into Planner.
func (s *Settings) LoadScheduler() error {
	gates, known := maps.Clone(s.featureGates), utilfeature.DefaultMutableFeatureGate.GetAll()
	maps.DeleteFunc(gates, func(name string, _ bool) bool { _, ok := known[featuregate.Feature(name)]; return !ok })
	if len(gates) > 0 {
		if err := utilfeature.DefaultMutableFeatureGate.SetFromMap(gates); err != nil {
			return fmt.Errorf("--feature-gates: %w", err)
		}
	}
	if s.schedulerConfigFile == "" {
		return nil
	}
	data, err := os.ReadFile(s.schedulerConfigFile)
	if err != nil {
		return fmt.Errorf("--scheduler-config-file: %w", err)
	}
	if s.Planner.Scheduler, err = simulator.LoadProfile(data); err != nil {
		return fmt.Errorf("--scheduler-config-file: %s: %w", s.schedulerConfigFile, err)
	}
	return nil
}

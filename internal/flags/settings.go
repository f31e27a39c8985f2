package flags

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/controller/expander"
	"github.com/tandem/tandem/internal/prices"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/simulator"
)

// Settings is what the flags say.
type Settings struct {
	Cluster  Cluster
	Provider Provider
	Controller
	Logging  Logging
	Expander expander.Config

	// Prices are those of --price-file, once LoadPrices has read it.
	Prices prices.File

	schedulerConfigFile, priceFile string
}

// Controller holds the loop's settings, and in Planner those of every command.
type Controller = controller.Options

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
		Provider:   Provider{AWSPodLimit: "eni", AWSMemoryOverhead: 0.075},
		Controller: controller.DefaultOptions(),
		Logging:    defaultLogging(),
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
	return f.settings, errors.Join(append(problems, f.settings.checkPredict(), f.settings.Validate())...)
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
	return list
}

// plain drops the backticks that the docs page wants.
func plain(help string) string { return strings.ReplaceAll(help, "`", "") }

// LoadScheduler reads --scheduler-config-file into Planner.
func (s *Settings) LoadScheduler() error {
	if s.schedulerConfigFile == "" {
		return nil
	}
	data, err := words.ReadFile(s.schedulerConfigFile)
	if err != nil {
		return fmt.Errorf("--scheduler-config-file: %w", err)
	}
	if s.Planner.Scheduler, err = simulator.LoadProfile(data); err != nil {
		return fmt.Errorf("--scheduler-config-file: %s: %w", s.schedulerConfigFile, err)
	}
	s.Planner.Demand.Profiles = s.Planner.Scheduler.SchedulerNames()
	return nil
}

// LoadPrices reads --price-file into Prices.
func (s *Settings) LoadPrices() (err error) {
	if s.priceFile == "" {
		return nil
	}
	if s.Prices, err = prices.Read(s.priceFile); err == nil && s.Prices.Empty() {
		err = errors.New("it holds no price")
	}
	if err != nil {
		return fmt.Errorf("--price-file=%s: %w", s.priceFile, err)
	}
	return nil
}

package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tandem/tandem/internal/replay"
	"github.com/tandem/tandem/internal/replay/trace"
)

// traceFlags say which traces are played against which workloads.
type traceFlags struct {
	traces   []string
	reading  trace.Options
	workload string
	// These are by workload. The value for "" holds for those that have none.
	metrics                map[string]string
	perReplica, capacities map[string]float64
}

func (t *traceFlags) addTo(set *pflag.FlagSet) {
	t.reading, t.metrics, t.perReplica, t.capacities = trace.DefaultOptions(), map[string]string{}, map[string]float64{}, map[string]float64{}
	set.Var(many(&t.traces, "file", notEmpty), "trace", "A CSV of time and value or of one event a row, or Prometheus's range JSON; - is standard input. For several workloads, repeat it as WORKLOAD=FILE.")
	set.StringVar(&t.workload, "workload", "", "[NAMESPACE/]NAME of the autoscaled workload that takes the load, if there are several.")
	set.Var(byWorkload(t.metrics, "name", func(name string) (string, error) { return name, nil }), "metric", "[WORKLOAD=]NAME of the autoscaler's metric that follows the load. The default is its first.")
	set.Var(byWorkload(t.perReplica, "load", parseLoad), "load-per-replica", "[WORKLOAD=]LOAD that puts one replica at the metric's target. The report says what is assumed without it.")
	set.Var(byWorkload(t.capacities, "load", parseLoad), "capacity-per-replica", "[WORKLOAD=]LOAD at which one replica is saturated, whatever the target.")
	set.StringVar((*string)(&t.reading.Kind), "trace-kind", "", "What a row is, if the file leaves it open: values or events.")
	set.StringVar(&t.reading.Column, "trace-column", "", "The header or number of the column with the load, or with each event's weight. For JSON, LABEL=VALUE of a series.")
	set.StringVar(&t.reading.TimeColumn, "trace-time-column", "", "The header or number of the column with the time.")
	set.StringVar((*string)(&t.reading.DateOrder), "trace-date-order", "", "How to read 01/02/2026: dmy or mdy.")
	set.StringVar((*string)(&t.reading.DecimalMark), "trace-decimal", "", "The decimal mark: point or comma.")
	set.DurationVar(&t.reading.Window, "trace-window", t.reading.Window, "The span over which events are counted into a rate.")
}

func byWorkload[T any](values map[string]T, kind string, parse func(string) (T, error)) pflag.Value {
	return &parsedFlag{kind, "", func(text string) (err error) {
		workload, value, named := strings.Cut(text, "=")
		if !named {
			workload, value = "", text
		}
		values[workload], err = parse(value)
		return err
	}}
}

func parseLoad(text string) (float64, error) {
	load, err := strconv.ParseFloat(text, 64)
	if err != nil || !(load > 0) || load > 1e18 {
		return 0, errors.New("must be a positive number")
	}
	return load, nil
}

func valueFor[T any](values map[string]T, workload string) T {
	if value, own := values[workload]; own {
		return value
	}
	return values[""]
}

// loads returns each trace's workload and settings, with its path as its Name.
func (t *traceFlags) loads(inputs []string) ([]replay.Load, error) {
	var loads []replay.Load
	stdin, named := slices.Contains(inputs, "-"), []string{""}
	for _, text := range t.traces {
		workload, path, split := strings.Cut(text, "=")
		// A file's name may have an equals sign of its own.
		if _, err := os.Stat(text); err == nil || !split {
			workload, path = t.workload, text
		}
		switch {
		case path == "-" && stdin:
			return nil, errors.New("--trace and -f cannot both read standard input, nor can two traces")
		case workload == "" && len(t.traces) > 1:
			return nil, fmt.Errorf("with several traces, write each as WORKLOAD=FILE, unlike %q", text)
		}
		stdin, named = stdin || path == "-", append(named, workload)
		loads = append(loads, replay.Load{
			Name: path, Workload: workload, Metric: valueFor(t.metrics, workload),
			PerReplica: valueFor(t.perReplica, workload), Capacity: valueFor(t.capacities, workload),
		})
	}
	if len(loads) == 0 {
		return nil, errors.New("--trace must name the load to play")
	}
	for _, workload := range slices.Concat(slices.Sorted(maps.Keys(t.metrics)), slices.Sorted(maps.Keys(t.perReplica)), slices.Sorted(maps.Keys(t.capacities))) {
		if !slices.Contains(named, workload) {
			return nil, fmt.Errorf("%q is given a setting, and no --trace or --workload names it in that way", workload)
		}
	}
	return loads, t.reading.Validate()
}

// read fills in a load's trace, and shortens its name for the report.
func (t *traceFlags) read(load *replay.Load, stdin io.Reader) (err error) {
	from, path := stdin, "standard input"
	if load.Name != "-" {
		file, err := os.Open(load.Name)
		if err != nil {
			return err
		}
		defer file.Close()
		from, path = file, load.Name
	}
	if load.Trace, err = trace.Read(from, t.reading); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	load.Name = filepath.Base(path)
	return nil
}

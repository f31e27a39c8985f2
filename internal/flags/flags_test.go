package flags

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/pflag"

	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/planner/shrink"
)

func parse(args ...string) (*Flags, Settings, error) {
	f, set := New(), pflag.NewFlagSet("tandem", pflag.ContinueOnError)
	f.AddTo(set)
	if err := set.Parse(args); err != nil {
		return f, Settings{}, err
	}
	settings, err := f.Settings()
	return f, settings, err
}

func mustParse(t *testing.T, args ...string) Settings {
	t.Helper()
	_, settings, err := parse(args...)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

// upstream gives the name, type and default of each of Cluster Autoscaler's flags.
func upstream(t *testing.T) [][]string {
	data, err := os.ReadFile("testdata/cluster-autoscaler-1.36.tsv")
	if err != nil {
		t.Fatal(err)
	}
	var rows [][]string
	for line := range strings.Lines(string(data)) {
		rows = append(rows, strings.Split(strings.TrimRight(line, "\r\n"), "\t"))
	}
	if len(rows) != 164 {
		t.Fatalf("read %d flags", len(rows))
	}
	return rows
}

func TestEveryUpstreamFlagHasItsTypeAndDefault(t *testing.T) {
	differs := map[string]string{
		"cloud-provider": "", "expander": "", "kube-client-qps": "50", "kube-client-burst": "100", "user-agent": "tandem", "scale-down-delay-type-local": "true",
	}
	rows := map[string]flag{}
	for row := range New().rows {
		rows[row.name] = row
	}
	for _, want := range upstream(t) {
		name, kind, initial := want[0], strings.Replace(want[1], "uint", "int", 1), want[2]
		row, found := rows[name]
		if !found || row.fate == added {
			t.Errorf("--%s is missing, or marked as Tandem's own", name)
			continue
		}
		if _, _, err := parse("--" + strings.ReplaceAll(name, "-", "_") + "=" + initial); err != nil && kind != "repeated" {
			t.Errorf("--%s at its upstream default: %v", name, err)
		}
		if ours, deliberate := differs[name]; deliberate {
			initial = ours
		}
		if row.value.kind != kind || row.value.initial != initial {
			t.Errorf("--%s is %s %q, want %s %q", name, row.value.kind, row.value.initial, kind, initial)
		}
	}
}

func TestRemovedAndNewerFlagsParse(t *testing.T) {
	s := mustParse(t, "--max-empty-bulk-delete=7", "--max-autoprovisioned-node-group-count=3", "--node-autoprovisioning-enabled=false",
		"--parallel-drain", "--gce-expander-ephemeral-storage-support", "--lease-resource-name=old", "--enable-graceful-degradation",
		"--enable-inter-pod-affinity-hostname-fast-path", "--scheduler-verbosity=2", "--pending-pods-batching-timeout=1s")
	if s.Drain.MaxRemovals != 7 || s.Leader.Name != "old" {
		t.Errorf("the old names reach nothing: %+v", s.Controller)
	}
}

// otherValue gives a valid value that is not the flag's default.
func otherValue(row flag) string {
	special := map[string]string{
		"cores-total": "1:2", "memory-total": "1:2", "gpu-total": "a100:1:2", "expander": "most-pods",
		"drain-priority-config": "0:10", "feature-gates": "A=true", "predict-timezone": "Europe/Berlin",
		"predict-prometheus-url": "http://127.0.0.1:1",
	}
	byKind := map[string]string{"int": "7", "float": "0.25", "duration": "7s", "severity": "ERROR", "quantity": "1Ki", kindBool: "true"}
	switch {
	case special[row.name] != "":
		return special[row.name]
	case row.value.example != "":
		return row.value.example
	case row.value.initial == "true":
		return "false"
	case byKind[row.value.kind] != "":
		return byKind[row.value.kind]
	}
	return "other"
}

// changes names what differs between two Settings.
type changes struct {
	path    cmp.Path
	changed []string
}

func (c *changes) PushStep(step cmp.PathStep) { c.path = append(c.path, step) }
func (c *changes) PopStep()                   { c.path = c.path[:len(c.path)-1] }

func (c *changes) Report(result cmp.Result) {
	if !result.Equal() {
		c.changed = append(c.changed, c.path.GoString())
	}
}

func TestEachWorkingFlagHasASettingOfItsOwn(t *testing.T) {
	aliases := []string{"ignore-taint", "lease-resource-name", "max-empty-bulk-delete"}
	setBy := map[string]string{}
	for i, name := range names() {
		f := New()
		row := slices.Collect(f.rows)[i]
		if err := row.value.Set(otherValue(row)); err != nil {
			t.Fatalf("--%s: %v", name, err)
		}
		var found changes
		cmp.Equal(New().settings, f.settings, cmp.Reporter(&found), cmpopts.EquateEmpty(), cmp.Exporter(func(reflect.Type) bool { return true }),
			cmp.Comparer(func(a, b *value) bool { return a.String() == b.String() }))
		if active := row.fate == works || row.fate == added; active != (len(found.changed) > 0) {
			t.Errorf("--%s changes %v", name, found.changed)
		}
		for _, setting := range found.changed {
			if other := setBy[setting]; other != "" && !slices.Contains(aliases, name) {
				t.Errorf("--%s and --%s both change %s", other, name, setting)
			}
			setBy[setting] = name
		}
	}
}

func names() []string {
	var all []string
	for row := range New().rows {
		all = append(all, row.name)
	}
	return all
}

func TestAChartsArgumentsReachTheirSettings(t *testing.T) {
	s := mustParse(t, "--cloud-provider=aws", "--namespace", "autoscaling", "-v=4", "--scale_down_unneeded_time=5m",
		"--node-group-auto-discovery=asg:tag=a,b", "--node-group-auto-discovery=asg:tag=c",
		"--allowed-scheduler-names=a,b", "--allowed-scheduler-names=c", "--skip-nodes-with-local-storage=false",
		"--scale-down-utilization-threshold=1.1", "--startup-taint=a,b", "--ignore-taint=c", "--expendable-pods-priority-cutoff=-5", "--drain-priority-config=1000:30,0:60",
		"--cores-total=8:64", "--memory-total=2:4", "--gpu-total=a100:1:8")
	p := s.Planner
	for _, c := range [][2]any{
		{s.Provider.AutoDiscovery, []string{"asg:tag=a,b", "asg:tag=c"}},
		{p.Demand.AllowedSchedulers, []string{"a", "b", "c"}},
		{p.Groups.StartupTaints, []string{"a,b", "c"}},
		{s.Namespace, "autoscaling"},
		{s.Logging.Verbosity, 4},
		{p.Shrink.UnneededTime, 5 * time.Minute},
		{p.Shrink.SkipLocalStorage, false},
		{p.Demand.ExpendableCutoff, -5},
		{p.Shrink.UtilizationThreshold, 1.1},
		{s.Drain.Bands, []drain.Band{{Priority: 0, GraceSeconds: 60}, {Priority: 1000, GraceSeconds: 30}}},
		{[]int64{p.Shrink.MinCores, p.Shrink.MinMemoryBytes, p.Shrink.MinGPUs["a100"]}, []int64{8, 2 << 30, 1}},
		{[]int64{p.Grow.MaxCores, p.Grow.MaxMemoryBytes, p.Grow.MaxGPUs["a100"]}, []int64{64, 4 << 30, 8}},
	} {
		if diff := cmp.Diff(c[1], c[0]); diff != "" {
			t.Error(diff)
		}
	}
}

func TestACooldownHoldsEveryNodeOnlyOnRequest(t *testing.T) {
	for arg, want := range map[string]shrink.CooldownScope{
		"--v=0": shrink.CooldownGroup, "--scale-down-delay-type-local": shrink.CooldownGroup, "--scale-down-delay-type-local=false": shrink.CooldownCluster,
	} {
		if got := mustParse(t, arg).Planner.Shrink.CooldownScope; got != want {
			t.Errorf("%s gives %q", arg, got)
		}
	}
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"--expander=cheapest":                                           "least-waste",
		"--expander=random,most-pods":                                   "random",
		"--expander=price,price":                                        "twice",
		"--leader-elect-resource-lock=endpoints":                        "Lease",
		"--enable-dynamic-resource-allocation=false":                    "cannot be switched off",
		"--drain-priority-config=0:1 --max-graceful-termination-sec=60": "exclude each other",
		"--drain-priority-config=high":                                  "PRIORITY:SECONDS",
		"--allowed-scheduler-names=a --bypassed-scheduler-names=a,b":    `has "b"`,
		"--leader-elect-lease-duration=5s":                              "--leader-elect-renew-deadline",
		"--scale-down-utilization-threshold=-1":                         "at least 0",
		"--scale-down-utilization-threshold=NaN":                        "must be a number",
		"--scan-interval=10":                                            "with its unit",
		"--scan-interval=0s":                                            "positive",
		"--scale-down-unneeded-time=-1m":                                "negative",
		"--max-nodes-total=-1":                                          "at least 0",
		"--max-nodes-total=99999999999":                                 "32 bits",
		"--cores-total=64":                                              "MIN:MAX",
		"--cores-total=64:8":                                            "exceed",
		"--memory-total=0:9999999999999":                                "too large",
		"--gpu-total=1:2":                                               "TYPE:MIN:MAX",
		"--hpa-mode=on":                                                 "off, forecast, drive",
		"--stderrthreshold=loud":                                        "WARNING",
		"--feature-gates=A":                                             "NAME=true",
		"--predicate-parallelism=many":                                  "whole number",
	} {
		if _, _, err := parse(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a mention of %q", args, err, want)
		}
	}
}

func TestOnlyFlagsGivenWithoutEffectAreReported(t *testing.T) {
	f, _, err := parse("--predicate-parallelism=8", "--predicate-parallelism=9", "--scan-interval=5s", "--enable-provisioning-requests=false",
		"--feature-gates=LongGone=true,AllAlpha=false")
	if err != nil {
		t.Fatal(err)
	}
	got := f.Ignored()
	if len(got) != 2 || got[0].Flag != "--feature-gates" || got[1].Flag != "--predicate-parallelism" {
		t.Errorf("got %+v", got)
	}
}

func TestABadSchedulerConfigNamesItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "scheduler.yaml")
	for content, valid := range map[string]bool{"kind: Pod": false, "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration": true} {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		s := mustParse(t, "--scheduler-config-file="+path)
		err := s.LoadScheduler()
		if valid && (err != nil || s.Planner.Scheduler == nil) || !valid && (err == nil || !strings.Contains(err.Error(), path)) {
			t.Errorf("%s: %v", content, err)
		}
	}
}

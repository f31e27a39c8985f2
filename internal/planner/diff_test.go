package planner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source"
)

func diffOf(t *testing.T, change string, base ...string) *plan.DiffReport {
	t.Helper()
	path := filepath.Join(t.TempDir(), "base.yaml")
	if err := os.WriteFile(path, []byte(strings.Join(base, "\n---\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	input, err := source.Load(t.Context(), source.Request{Paths: []string{path}, Change: []string{"-"}, Stdin: strings.NewReader(change)})
	if err != nil {
		t.Fatal(err)
	}
	report, err := Diff(input.State, input.Changed, DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestDiffPricesEachKindOfChange(t *testing.T) {
	autoscaler := func(least, most int) string {
		return fmt.Sprintf("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop},"+
			" spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: %d, maxReplicas: %d}}", least, most)
	}
	// Three nodes of $1 run eight cores, so one is about to go.
	base := []string{pool("g", 3, 4, 1, ""), pool("dear", 0, 4, 5, ""), deployed("web", podSpec("1"), "g-1", "g-1", "g-1", "g-2", "g-2", "g-2", "g-3", "g-3")}
	for name, c := range map[string]struct {
		change, alsoInBase string
		settled, peak      float64
		workloads, left    int
	}{
		"nothing":                   {change: base[2]},
		"an image":                  {change: strings.Replace(manifest("web", 8, podSpec("1")), "name: app", "name: app, image: new", 1)},
		"a budget, repeated":        {change: budgetOf("web", "maxUnavailable: 1"), alsoInBase: budgetOf("web", "maxUnavailable: 1")},
		"a pod that fits the slack": {change: manifest("web", 9, podSpec("1")), settled: 1, peak: 1, workloads: 1},
		"larger pods":               {change: manifest("web", 8, podSpec("4")), settled: 6, peak: 6, workloads: 1},
		"smaller pods":              {change: manifest("web", 8, podSpec("250m")), settled: -1, peak: -1, workloads: 1},
		"no replicas":               {change: manifest("web", 0, podSpec("1")), settled: -2, peak: -2, workloads: 1},
		"a dearer group":            {change: manifest("web", 8, podSpec("1")+", nodeSelector: {pool: dear}"), settled: 8, peak: 8, workloads: 1},
		"a new workload":            {change: manifest("api", 3, podSpec("4")), settled: 3, peak: 3, workloads: 1},
		"a pod that fits nowhere":   {change: manifest("api", 1, podSpec("64")), workloads: 1, left: 1},
		"a budget that blocks":      {change: budgetOf("web", "maxUnavailable: 0"), settled: 1, peak: 1},
		"a price":                   {change: strings.Split(pool("g", 1, 4, 2, ""), "\n")[0], settled: 2, peak: 2},
		"a higher maximum":          {change: autoscaler(8, 40), alsoInBase: autoscaler(8, 8), peak: 8, workloads: 1},
		"a higher minimum":          {change: autoscaler(16, 40), alsoInBase: autoscaler(8, 40), settled: 2, workloads: 1},
		"a lower maximum":           {change: autoscaler(1, 1), alsoInBase: autoscaler(1, 8), settled: -1, peak: -1, workloads: 1},
		"a ScaledObject": {change: "{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web, namespace: shop}, spec: {scaleTargetRef: {name: web}," +
			" minReplicaCount: 8, maxReplicaCount: 40, triggers: [{type: cpu, metricType: Utilization, metadata: {value: '50'}}]}}", peak: 8, workloads: 1},
		"replicas under an HPA": {change: manifest("web", 2, podSpec("1")), alsoInBase: autoscaler(8, 8)},
	} {
		r := diffOf(t, c.change, append(base, c.alsoInBase)...)
		if r.Before.SettledHourly != 2 || r.After.SettledHourly-2 != c.settled || r.After.PeakHourly-r.Before.PeakHourly != c.peak ||
			len(r.Workloads) != c.workloads || len(r.Unplaced) != c.left {
			t.Errorf("%s: from %+v to %+v, with %+v and %d unplaced", name, r.Before, r.After, r.Workloads, len(r.Unplaced))
		}
	}
}

func cpuScaler(least, most int, metric string) string {
	return fmt.Sprintf("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop},"+
		" spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: %d, maxReplicas: %d, metrics: [{%[3]s, target: {type: Utilization, averageUtilization: 60}}}]},"+
		" status: {currentReplicas: 8, desiredReplicas: 8, currentMetrics: [{%[3]s, current: {averageUtilization: 60}}}]}}", least, most, metric)
}

const podsCPU, containersCPU = "type: Resource, resource: {name: cpu", "type: ContainerResource, containerResource: {name: cpu, container: app"

// eightCores fill two nodes of $1.
func eightCores(more ...string) []string {
	selected := strings.Replace(deployed("web", podSpec("1"), "g-1", "g-1", "g-1", "g-1", "g-2", "g-2", "g-2", "g-2"), "template:", "selector: {matchLabels: {app: web}}, template:", 1)
	return append(more, pool("g", 2, 4, 1, ""), selected)
}

func TestDiffHasAnAutoscalerAnswerSmallerRequestsButNeverScaleIn(t *testing.T) {
	for _, metric := range []string{podsCPU, containersCPU} {
		for _, c := range []struct {
			cpu                   string
			least, most, replicas int
			hourly                float64
		}{{"500m", 1, 30, 16, 2}, {"500m", 1, 8, 8, 1}, {"2", 1, 30, 8, 4}} {
			change := strings.Replace(manifest("web", 8, podSpec(c.cpu)), "template:", "selector: {matchLabels: {app: web}}, template:", 1)
			r := diffOf(t, change, eightCores(cpuScaler(c.least, c.most, metric))...)
			if r.Workloads[0].After.Replicas != c.replicas || r.After.SettledHourly != c.hourly {
				t.Errorf("%s, %+v: got %+v and %+v", metric, c, r.Workloads[0].After, r.After)
			}
		}
	}
}

func TestDiffHasNoPeakForAWorkloadThatIsPausedAtZero(t *testing.T) {
	if r := diffOf(t, manifest("web", 0, podSpec("1")), eightCores(cpuScaler(1, 40, podsCPU))...); r.Before.PeakHourly != 10 || r.After.PeakHourly != 0 {
		t.Errorf("from %+v to %+v", r.Before, r.After)
	}
}

func TestOneGroupsWasteHidesNoGrowthAtPeak(t *testing.T) {
	// The pod that keeps the costly node would fit a cheap one, and no other can use the rest of it.
	costly := pool("costly", 1, 1, 50, "") + "\n---\n" + deployed("pinned", podSpec("1"), "costly-1") + "\n---\n" + budgetOf("pinned", "maxUnavailable: 0")
	r := diffOf(t, cpuScaler(8, 39, podsCPU), eightCores(cpuScaler(8, 11, podsCPU), costly)...)
	if r.Before.PeakHourly != 53 || r.After.PeakHourly != 60 {
		t.Errorf("from %+v to %+v", r.Before, r.After)
	}
}

func TestABudgetIsCountedAgainOncePodsComeOrGo(t *testing.T) {
	stored := func(name string, pods int) string {
		status := fmt.Sprintf(", status: {observedGeneration: 1, expectedPods: %d, currentHealthy: %[1]d, desiredHealthy: 1, disruptionsAllowed: %d}}", pods, pods-1)
		return strings.Replace(strings.TrimSuffix(budgetOf(name, "minAvailable: 1"), "}"), "namespace: shop", "namespace: shop, generation: 1", 1) + status
	}
	for from, to := range map[int]int{1: 2, 2: 1} {
		var base, change []string
		for name, node := range map[string]string{"a": "g-1", "b": "g-2"} {
			base = append(base, deployed(name, podSpec("100m"), slices.Repeat([]string{node}, from)...), stored(name, from))
			change = append(change, manifest(name, to, podSpec("100m")))
		}
		r := diffOf(t, strings.Join(change, "\n---\n"), append(base, pool("g", 2, 4, 1, ""))...)
		warns := slices.ContainsFunc(r.Findings, func(f plan.Finding) bool { return f.Code == plan.PDBAllowsNoEviction })
		// One replica each keeps both nodes.
		if r.Before.SettledNodes != 3-from || r.After.SettledNodes != 3-to || warns != (to == 1) {
			t.Errorf("from %d replicas to %d: %+v, %+v, %+v", from, to, r.Before, r.After, r.Findings)
		}
	}
}

func TestAnAttachLimitIsNoNewsOnAnotherGroup(t *testing.T) {
	unknown := func(group, driver string) plan.Finding {
		return plan.Finding{Code: plan.UnknownAttachLimit, Object: group, Message: "the attach limit of " + driver + " is unknown"}
	}
	if got := newFindings([]plan.Finding{unknown("a", "ebs")}, []plan.Finding{unknown("b", "ebs"), unknown("a", "efs")}); !slices.Equal(got, []plan.Finding{unknown("a", "efs")}) {
		t.Errorf("got %+v", got)
	}
}

func TestDiffKeepsInjectedSidecarsAndOldFindingsOut(t *testing.T) {
	web := strings.ReplaceAll(deployed("web", podSpec("1"), "g-1"), "nodeName: g-1, containers: [", "nodeName: g-1, containers: [{name: proxy, resources: {requests: {cpu: 500m}}}, ")
	r := diffOf(t, manifest("web", 1, podSpec("2")), pool("g", 1, 4, 1, ""), web, budgetOf("web", "maxUnavailable: 0"))
	if len(r.Workloads) != 1 || r.Workloads[0].Before.CPU != 1500 || r.Workloads[0].After.CPU != 2500 || len(r.Findings) > 0 {
		t.Errorf("got %+v and %+v", r.Workloads, r.Findings)
	}
}

func TestOneMoreReplicaNeverReadsAsASaving(t *testing.T) {
	const eks = "../../cmd/tandem/testdata/eks-like/"
	input, err := source.Load(t.Context(), source.Request{Paths: []string{eks + "dump.yaml", eks + "groups.yaml"}})
	if err != nil {
		t.Fatal(err)
	}
	for i, deployment := range input.State.Deployments {
		if *deployment.Spec.Replicas < 6 {
			continue
		}
		after := *input.State
		after.Deployments = slices.Clone(after.Deployments)
		after.Deployments[i] = deployment.DeepCopy()
		*after.Deployments[i].Spec.Replicas++
		if r, err := Diff(input.State, &after, DefaultConfig()); err != nil || r.After.SettledHourly < r.Before.SettledHourly {
			t.Errorf("%s: %+v, %v", deployment.Name, r, err)
		}
	}
}

// FuzzDiff holds that a change is refused or priced, and leaves the base as it was.
func FuzzDiff(f *testing.F) {
	const example = "../../examples/savings/"
	for _, path := range []string{example + "change.yaml", "../../cmd/tandem/testdata/eks-like/cron.yaml"} {
		seed, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(seed))
	}
	f.Add(budgetOf("web", "maxUnavailable: 0"))
	f.Add(pool("general", 1, 4, 1, ""))
	diff := func(change string) (*plan.DiffReport, error) {
		input, err := source.Load(context.Background(), source.Request{
			Paths: []string{example + "cluster.yaml"}, Change: []string{"-"}, Stdin: strings.NewReader(change), Infer: source.InferIfNoGroups,
		})
		if err != nil {
			return nil, err
		}
		config := DefaultConfig()
		config.Demand.MaxFuturePods = 200
		return Diff(input.State, input.Changed, config)
	}
	untouched, err := diff(manifest("other", 0, podSpec("1")))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, change string) {
		if r, err := diff(change); err == nil && (r.Before != untouched.Before || r.After.SettledHourly < 0 || r.After.PeakHourly < r.After.SettledHourly) {
			t.Errorf("from %+v to %+v, and with no change from %+v", r.Before, r.After, untouched.Before)
		}
	})
}

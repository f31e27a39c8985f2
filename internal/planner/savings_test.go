package planner

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source"
	"github.com/tandem/tandem/internal/testing/workloadgen"
)

// pool is a group of nodes named NAME-1 and so on, with 4 GiB to a core.
func pool(name string, nodes, cores int, price float64, spec string) string {
	size := fmt.Sprintf("allocatable: {cpu: %d, memory: %dGi, pods: 110}", cores, 4*cores)
	text := fmt.Sprintf("{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: %s}, spec: {maxSize: 50, hourlyPrice: %v,"+
		" nodeSelector: {matchLabels: {pool: %[1]s}}, template: {%[3]s}, %s}}", name, price, size, spec)
	for i := range nodes {
		text += fmt.Sprintf("\n---\n{apiVersion: v1, kind: Node, metadata: {name: %s-%d, labels: {pool: %[1]s}}, status: {%[3]s}}", name, i+1, size)
	}
	return text
}

func podSpec(cpu string) string {
	return "containers: [{name: app, resources: {requests: {cpu: " + cpu + ", memory: 1Gi}}}]"
}

func manifest(name string, replicas int, spec string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: shop}, spec: {replicas: %d,"+
		" template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}}}", name, replicas, spec)
}

// deployed is a Deployment with one pod on each of the nodes.
func deployed(name, spec string, nodes ...string) string {
	text := manifest(name, len(nodes), spec)
	for i, node := range nodes {
		text += fmt.Sprintf("\n---\n{apiVersion: v1, kind: Pod, metadata: {name: %s-%d, namespace: shop, labels: {app: %[1]s},"+
			" ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: %[1]s}]}, spec: {nodeName: %[3]s, %s}}", name, i+1, node, spec)
	}
	return text
}

func budgetOf(name, spec string) string {
	return fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s, namespace: shop}, spec: {selector: {matchLabels: {app: %[1]s}}, %s}}", name, spec)
}

func savingsOf(t *testing.T, documents ...string) *plan.SavingsReport {
	t.Helper()
	input, err := source.Load(t.Context(), source.Request{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))})
	if err != nil {
		t.Fatal(err)
	}
	report, err := Savings(input.State, DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := Savings(input.State, DefaultConfig()); !cmp.Equal(report, again) {
		t.Errorf("a second run differs:\n%s", cmp.Diff(report, again))
	}
	if bound := report.LowerBoundHourly; bound > report.Consolidated.Hourly || report.Consolidated.Hourly > report.Settled.Hourly {
		t.Errorf("the bound is %v, under %+v and %+v", bound, report.Consolidated, report.Settled)
	}
	return report
}

func wantBlocker(t *testing.T, report *plan.SavingsReport, check plan.Check, object string, hourly float64) {
	t.Helper()
	if !slices.ContainsFunc(report.Blockers, func(b plan.Blocker) bool {
		return b.Check == check && b.Object == object && math.Abs(b.Hourly-hourly) < 0.001 && b.Remedy != ""
	}) {
		t.Errorf("want %s of %s at %v, got %+v", check, object, hourly, report.Blockers)
	}
}

func TestSettlingGoesOnWhereABudgetOnlySetsThePace(t *testing.T) {
	nodes, web := pool("g", 4, 4, 1, ""), deployed("web", podSpec("1"), "g-1", "g-2", "g-3", "g-4")
	r := savingsOf(t, nodes, web, budgetOf("web", "maxUnavailable: 1"))
	if want := (plan.ClusterCost{Nodes: 1, Hourly: 1}); r.Current.Hourly != 4 || r.Settled != want || r.LowerBoundHourly != 1 {
		t.Errorf("got %+v, %+v and a bound of %v", r.Current, r.Settled, r.LowerBoundHourly)
	}
	r = savingsOf(t, nodes, web, budgetOf("web", "maxUnavailable: 0"))
	if r.Settled != r.Current {
		t.Errorf("under a budget of none, it settles at %+v", r.Settled)
	}
	// A pod is 1 of 4 cores and 1 of 16 GiB, which is 0.1875 of a node.
	wantBlocker(t, r, plan.CheckPodDisruptionBudget, "shop/web", 4*(1-0.1875))
	if want := []plan.NamespaceCost{{Name: "shop", Pods: 4, CPU: 4000, Memory: 4 << 30, Hourly: 0.75}}; !cmp.Equal(want, r.Namespaces) || r.IdleHourly != 3.25 {
		t.Errorf("got %+v, and %v idle", r.Namespaces, r.IdleHourly)
	}
}

func TestSettlingGivesPendingPodsTheirNodesOnce(t *testing.T) {
	r := savingsOf(t, pool("g", 0, 4, 1, ""), manifest("web", 8, podSpec("1")), manifest("giant", 1, podSpec("64")))
	if r.Settled != (plan.ClusterCost{Nodes: 2, Hourly: 2}) || len(r.Unplaced) != 1 {
		t.Errorf("got %+v and %+v", r.Settled, r.Unplaced)
	}
}

func TestEachCauseOfCostIsPriced(t *testing.T) {
	wantBlocker(t, savingsOf(t, pool("g", 3, 4, 1, "minSize: 2")), plan.CheckMinSize, "g", 2)

	full := []string{pool("g", 1, 4, 1, ""), deployed("web", podSpec("3"), "g-1")}
	r := savingsOf(t, append(full, strings.ReplaceAll(strings.Replace(deployed("agent", podSpec("1"), "g-1"), "replicas: 1,", "", 1), "Deployment", "DaemonSet"))...)
	wantBlocker(t, r, plan.CheckDaemonSet, "shop/agent", 0.1875)
	wantBlocker(t, r, plan.CheckFragmentation, "g", 14*0.004/0.192)
	if b := r.Blockers[0]; b.Message != "100% of the cpu and 12% of the memory are requested, the most by shop/web" || !strings.HasPrefix(b.Remedy, "cpu runs out first") {
		t.Errorf("got %+v", b)
	}

	r = savingsOf(t, strings.ReplaceAll(full[0], "pods: 110", "pods: 110, nvidia.com/gpu: 1"), full[1])
	wantBlocker(t, r, plan.CheckIdleGPU, "g", 0.7/0.892)

	const usage = "{apiVersion: metrics.k8s.io/v1beta1, kind: PodMetrics, metadata: {name: web-1, namespace: shop}, containers: [{name: app, usage: {cpu: %s, memory: 900Mi}}]}"
	wantBlocker(t, savingsOf(t, append(full, fmt.Sprintf(usage, "400m"))...), plan.CheckOverRequested, "shop/web", 2.4*0.032/0.192)
	wantBlocker(t, savingsOf(t, append(full, "{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: v, namespace: shop},"+
		" spec: {targetRef: {kind: Deployment, name: web}, updatePolicy: {updateMode: Off}},"+
		" status: {recommendation: {containerRecommendations: [{containerName: app, target: {cpu: 1}}]}}}")...), plan.CheckOverRequested, "shop/web", 2*0.032/0.192)
	if r := savingsOf(t, append(full, fmt.Sprintf(usage, "2"))...); slices.ContainsFunc(r.Blockers, func(b plan.Blocker) bool { return b.Check == plan.CheckOverRequested }) {
		t.Errorf("a busy pod is blamed: %+v", r.Blockers)
	}
}

// BenchmarkSavings has a plain plan beside each report, to compare with.
func BenchmarkSavings(b *testing.B) {
	for _, c := range []struct {
		name string
		make func() *workloadgen.Workload
	}{
		{"idle", func() *workloadgen.Workload { return workloadgen.Idle(workloadgen.Largest()) }},
		{"burst", func() *workloadgen.Workload { return workloadgen.Burst(101, workloadgen.Largest()) }},
		{"half-empty", func() *workloadgen.Workload {
			return workloadgen.HalfEmpty(workloadgen.Size{Nodes: 5000, Running: 50000})
		}},
		{"70%-used", func() *workloadgen.Workload {
			return workloadgen.Used(workloadgen.Size{Nodes: 5000, Running: 50000}, 0.7)
		}},
	} {
		b.Run(c.name+"/plan", func(b *testing.B) {
			state := c.make().State()
			for b.Loop() {
				Decide(state, Memory{}, DefaultConfig())
			}
		})
		b.Run(c.name+"/savings", func(b *testing.B) {
			state := c.make().State()
			for b.Loop() {
				report, err := Savings(state, DefaultConfig())
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(report.Settled.Nodes), "settled-nodes")
				b.ReportMetric(float64(report.Consolidated.Nodes), "consolidated-nodes")
			}
		})
	}
}

func TestTheConsolidatedCostIsTheSettledCostUnderConsolidation(t *testing.T) {
	// Each node is too full for scale-down, and one cheap node holds the pods of three.
	documents := []string{pool("dear", 6, 4, 1, ""), pool("cheap", 0, 9, 0.5, ""), deployed("web", podSpec("3"), "dear-1", "dear-2", "dear-3", "dear-4", "dear-5", "dear-6")}
	r := savingsOf(t, documents...)
	if want := (plan.ClusterCost{Nodes: 2, Hourly: 1}); r.Settled != r.Current || r.Consolidated != want {
		t.Errorf("got %+v, %+v and %+v", r.Current, r.Settled, r.Consolidated)
	}
	input, err := source.Load(t.Context(), source.Request{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))})
	if err != nil {
		t.Fatal(err)
	}
	config := DefaultConfig()
	config.Shrink.Consolidation.Enabled = true
	if on, err := Savings(input.State, config); err != nil || on.Settled != r.Consolidated || on.Consolidated != r.Consolidated {
		t.Errorf("with --consolidate, got %+v and %v", on, err)
	}
}

func TestANodeThatIsBeingDrainedIsGoneOnceSettled(t *testing.T) {
	draining := "{apiVersion: v1, kind: Node, metadata: {name: g-9, labels: {pool: g}}, status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}," +
		" spec: {taints: [{key: ToBeDeletedByClusterAutoscaler, value: '%d', effect: NoSchedule}]}}"
	r := savingsOf(t, pool("g", 1, 4, 1, ""), fmt.Sprintf(draining, time.Now().Unix()), deployed("web", podSpec("1"), "g-1", "g-9"))
	if r.Current.Nodes != 2 || r.Settled != (plan.ClusterCost{Nodes: 1, Hourly: 1}) || len(r.Unplaced) > 0 {
		t.Errorf("got %+v, %+v and %+v", r.Current, r.Settled, r.Unplaced)
	}
}

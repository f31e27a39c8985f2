package telemetry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	k8smetrics "k8s.io/component-base/metrics"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// busyScrape is /metrics after one of everything.
func busyScrape(t *testing.T) string {
	registry := prometheus.NewRegistry()
	m, err := New(registry, Config{PerGroup: true, MaxNodes: 50, MaxCores: 400})
	if err != nil {
		t.Fatal(err)
	}
	state := fixture.State(
		fixture.Group("gpu", "8", "32Gi").Has("nvidia.com/gpu", "1").Label("accelerator", "t4"),
		fixture.Node("kept", "4", "16Gi"), fixture.Node("going", "4", "16Gi").Taint("ToBeDeletedByClusterAutoscaler", "1"),
		fixture.Pod("waiting"), fixture.Pod("running").On("kept"),
	)
	state.GPULabel = "accelerator"
	m.Observe(state, &plan.Plan{NodeGroups: []plan.NodeGroup{{Name: "gone"}}})
	m.Observe(state, &plan.Plan{
		Health:     plan.Health{Healthy: true, Nodes: plan.NodeCounts{Ready: 2}},
		NodeGroups: []plan.NodeGroup{{Name: "gpu", TargetSize: 3, Backoff: &plan.Backoff{Code: "OutOfStock"}}},
		KeptNodes:  []plan.KeptNode{{Reasons: []plan.Reason{{Check: plan.CheckPodDisruptionBudget}}}, {Reasons: []plan.Reason{{Check: plan.CheckAwaitedPods}}}},
		Unplaced:   []plan.Unplaced{{Origin: plan.OriginPending}},
		Findings:   []plan.Finding{{Code: plan.MaxSizeTooSmall, Severity: plan.SeverityWarning}},
		Cost:       plan.Cost{Priced: true, CurrentHourly: 1.5},
	})
	gpu := GroupHardware(state, "gpu")
	m.ScaledUp(plan.ScaleUp{NodeGroup: "gpu", Add: 3, ForForecast: 1}, gpu)
	m.ScaleUpFailed(Timeout, gpu)
	m.ScaledDown(plan.CauseEmpty, gpu)
	m.Repaired(plan.Repair{Action: plan.RepairDeleteUnregistered, Instances: []string{"i-1"}, Count: 1}, nil)
	m.Memory(true, 100)
	m.Active(Main)
	m.Took(Main, time.Second)

	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestMetricsHaveClusterAutoscalersNamesAndLabels(t *testing.T) {
	scrape := busyScrape(t)
	for line := range strings.Lines(`cluster_autoscaler_cluster_safe_to_autoscale 1
cluster_autoscaler_nodes_count{state="ready"} 2
cluster_autoscaler_unschedulable_pods_count{type="unschedulable"} 1
cluster_autoscaler_cluster_cpu_current_cores 4
cluster_autoscaler_max_nodes_count 50
cluster_autoscaler_cpu_limits_cores{direction="maximum"} 400
cluster_autoscaler_unremovable_nodes_count{reason="15"} 1
cluster_autoscaler_unremovable_nodes_count{reason="100"} 1
cluster_autoscaler_node_taints_count{type="ToBeDeletedByClusterAutoscaler"} 1
cluster_autoscaler_node_group_target_count{node_group="gpu"} 3
cluster_autoscaler_node_group_backoff_status{node_group="gpu",reason="OutOfStock"} 1
cluster_autoscaler_scaled_up_nodes_total{dra_drivers="",gpu_name="t4",gpu_resource_name="nvidia.com/gpu"} 3
cluster_autoscaler_failed_gpu_scale_ups_total{gpu_name="t4",gpu_resource_name="nvidia.com/gpu",reason="timeout"} 1
cluster_autoscaler_scaled_down_nodes_total{dra_drivers="",gpu_name="",gpu_resource_name="",reason="unready"} 0
cluster_autoscaler_old_unregistered_nodes_removed_count 1
cluster_autoscaler_function_duration_seconds_sum{function="main"} 1
cluster_autoscaler_function_duration_seconds_bucket{function="main",le="0.01"} 0
cluster_autoscaler_function_duration_seconds_bucket{function="main",le="0.015"} 0
cluster_autoscaler_function_duration_seconds_bucket{function="main",le="0.1"} 0
tandem_ordered_nodes_total{node_group="gpu",purpose="demand"} 2
tandem_unplaced_pods{origin="Pending"} 1
`) {
		if !strings.Contains(scrape, "\n"+line) {
			t.Errorf("missing: %s", line)
		}
	}
	if strings.Contains(scrape, `"gone"`) {
		t.Error("a group that is gone still has series")
	}
}

func TestEveryMetricIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`# TYPE (?:cluster_autoscaler_)?(\w+)`).FindAllStringSubmatch(busyScrape(t), -1) {
		if !regexp.MustCompile("`" + match[1] + "[`{]").Match(page) {
			t.Errorf("the docs lack %s", match[1])
		}
	}
}

func TestDurationsHaveClusterAutoscalersBoundsAndOurOwn(t *testing.T) {
	scrape := busyScrape(t)
	for _, bound := range append(k8smetrics.ExponentialBucketsRange(0.1, 1800, 150), prometheus.ExponentialBuckets(0.01, 1.5, 30)...) {
		if series := fmt.Sprintf(`function_duration_seconds_bucket{function="main",le="%v"}`, bound); !strings.Contains(scrape, series) {
			t.Errorf("there is no %s", series)
		}
	}
}

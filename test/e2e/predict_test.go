package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/internal/metricsapi"
)

// queueScaler is a native autoscaler with default behavior, which asks for a replica of web for each message.
func queueScaler(annotation, value string) string {
	return fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, annotations: {%s: %q}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 20
  metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 1}}}]
`, annotation, value)
}

// startWeb has four replicas that fill a node, and a queue that keeps them so.
func startWeb(t *testing.T, boot time.Duration) (*harness.Cluster, *harness.Cloud, *metricsapi.Server) {
	c := harness.Start(t, harness.Options{})
	queue := metricsapi.New(c)
	queue.Set("queue", "4")
	queue.ServeExternal()
	group := harness.Group("general", "4", "16Gi")
	group.BootTime = boot
	cloud := c.StartCloud(group)
	c.Create(harness.Deployment("web", 4, "1", "1Gi"))
	return c, cloud, queue
}

func TestAScheduledRiseFindsItsNodesReady(t *testing.T) {
	t.Parallel()
	c, cloud, queue := startWeb(t, 5*time.Second)
	c.RunTandem(harness.Launch{Cloud: cloud}, "--leader-elect=false", "--scan-interval=1s", "--hpa-mode=drive", "--hpa-sync-period=1s",
		"--scale-down-unneeded-time=2s", "--scale-down-delay-after-add=0s")
	c.AwaitReadyPods("app=web", 4)

	start := time.Now().UTC().Add(80 * time.Second).Truncate(time.Minute)
	c.Apply(queueScaler("tandem.autoscaling/schedule", fmt.Sprintf(`[{"cron": "%d %d * * *", "duration": "10m", "replicas": 12}]`, start.Minute(), start.Hour())))
	c.AwaitNodes(3)
	c.Within(2*time.Minute, "the time has come", func() error { return harness.Equal(time.Now().Before(start), false) })
	harness.Must(t, harness.Equal(len(c.Pods("app=web")), 4))
	before := c.Pods("app=web")

	queue.Set("queue", "12")
	c.AwaitReadyPods("app=web", 12)
	harness.Must(t, harness.Equal(len(cloud.Orders()), 2))
	refusals, err := c.Client.CoreV1().Events(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=FailedScheduling"})
	harness.Must(t, err)
	for _, event := range refusals.Items {
		if !slices.ContainsFunc(before, func(pod corev1.Pod) bool { return pod.UID == event.InvolvedObject.UID }) {
			t.Errorf("pod %s waited: %s", event.InvolvedObject.Name, event.Message)
		}
	}
}

// dailyRush answers every range query with a queue of 4, and of 16 during one hour of the day that is not near.
func dailyRush(w http.ResponseWriter, r *http.Request) {
	start, _ := strconv.ParseInt(r.FormValue("start"), 10, 64)
	end, _ := strconv.ParseInt(r.FormValue("end"), 10, 64)
	var values []string
	for at := start; at <= end; at += 60 {
		length := 4
		if time.Unix(at, 0).Hour() == (time.Now().Hour()+12)%24 {
			length = 16
		}
		values = append(values, fmt.Sprintf(`[%d,"%d"]`, at, length))
	}
	_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[%s]}]}}`, strings.Join(values, ","))
}

func TestTheLoadHistorySurvivesAKilledLeader(t *testing.T) {
	t.Parallel()
	c, cloud, _ := startWeb(t, 0)
	c.Apply(queueScaler("tandem.autoscaling/load-query", "sum(queue_length)"))
	prometheus := httptest.NewServer(http.HandlerFunc(dailyRush))
	defer prometheus.Close()
	launch, flags := harness.Launch{Cloud: cloud}, []string{"--leader-elect=false", "--scan-interval=1s", "--predict=on"}
	awaitMetric := func(tandem *harness.Autoscaler, what string, holds func(page string) bool) {
		t.Helper()
		c.Within(2*time.Minute, what, func() error {
			page, err := tandem.Get("/metrics")
			return cmp.Or(err, harness.Equal(holds(page), true))
		})
	}
	wins := func(page string) bool { return strings.Contains(page, `tandem_predicted_workloads{score="winning"} 1`) }

	first := c.RunTandem(launch, append(flags, "--predict-prometheus-url="+prometheus.URL)...)
	awaitMetric(first, "the past is fetched and saved", func(page string) bool { return wins(page) && !strings.Contains(page, "tandem_load_history_bytes 0") })
	first.Kill()
	prometheus.Close()
	awaitMetric(c.RunTandem(launch, flags...), "the successor knows the past", wins)

	var p plan.Plan
	snapshot := harness.WriteFile(t, "snapshot.json", c.Tandem(launch, "snapshot"))
	harness.Must(t, json.Unmarshal([]byte(c.Tandem(harness.Launch{}, "plan", "-f", snapshot, "--predict=report", "-o", "json")), &p))
	if len(p.Predictions) != 1 || time.Duration(p.Predictions[0].Score.History) < 13*24*time.Hour {
		t.Errorf("a snapshot gives the predictions %+v", p.Predictions)
	}
}

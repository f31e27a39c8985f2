package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/internal/metricsapi"
)

const (
	autoscalerCRD = "deploy/crd/workloadautoscalers.yaml"
	// queueWorker asks for a worker for every ten messages, and for three during an outage.
	queueWorker = `
apiVersion: tandem.autoscaling/v1alpha1
kind: WorkloadAutoscaler
metadata:
  name: worker
  annotations: {tandem.autoscaling/sync-period: 1s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 0
  maxReplicas: 20
  metrics:
  - type: External
    external:
      metric: {name: queue}
      target: {type: AverageValue, averageValue: 10}
      fallback: {replicas: 3}
  behavior:
    scaleUp: {policies: [{type: Pods, value: 4, periodSeconds: 2}]}
    scaleDown: {stabilizationWindowSeconds: 0}
`
)

func workloadAutoscalers(c *harness.Cluster) dynamic.ResourceInterface {
	return c.Dynamic.Resource(schema.GroupVersionResource{Group: hpa.Group, Version: hpa.Version, Resource: hpa.Resource}).Namespace(metav1.NamespaceDefault)
}

func awaitWorkerStatus(t *testing.T, c *harness.Cluster, what string, holds func(hpa.Status) bool) {
	t.Helper()
	c.Eventually(what, func() error {
		object, err := workloadAutoscalers(c).Get(t.Context(), "worker", metav1.GetOptions{})
		if err != nil {
			return err
		}
		var a hpa.Autoscaler
		data, err := object.MarshalJSON()
		harness.Must(t, err)
		harness.Must(t, json.Unmarshal(data, &a))
		if !holds(a.Status) {
			return fmt.Errorf("the status is %v", object.Object["status"])
		}
		return nil
	})
}

func autoscalerCondition(kind string, status corev1.ConditionStatus) func(hpa.Status) bool {
	return func(s hpa.Status) bool {
		for _, c := range s.Conditions {
			if string(c.Type) == kind {
				return c.Status == status
			}
		}
		return false
	}
}

func awaitAutoscalerEvent(t *testing.T, c *harness.Cluster, reason string) {
	t.Helper()
	c.Eventually("there is an event "+reason, func() error {
		events, err := c.Client.CoreV1().Events(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{
			FieldSelector: "involvedObject.kind=" + hpa.Kind + ",reason=" + reason,
		})
		if err != nil {
			return err
		}
		return harness.Equal(len(events.Items) > 0, true)
	})
}

func TestQueueWorkerAndItsGroupGoFromZeroAndBack(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	c.ApplyFile(harness.Path(t, autoscalerCRD))
	queue := metricsapi.New(c)
	queue.Set("queue", "0")
	queue.ServeExternal()
	cloud := c.StartCloud(harness.Group("workers", "4", "16Gi"))
	// Created at zero it would count as paused. Its pod is gated so that no node is bought for it meanwhile.
	worker := harness.Deployment("worker", 1, "1", "1Gi")
	worker.Spec.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
	c.Create(worker)
	c.Apply(queueWorker)
	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=1s", "--scale-down-unneeded-time=3s", "--scale-down-delay-after-add=0s")
	awaitWorkerStatus(t, c, "the worker is asleep", autoscalerCondition("ScaledToZero", corev1.ConditionTrue))
	c.Eventually("its pod is gone", func() error { return harness.Equal(len(c.Pods("app=worker")), 0) })
	_, err := c.Client.AppsV1().Deployments(metav1.NamespaceDefault).Patch(t.Context(), "worker", types.JSONPatchType,
		[]byte(`[{"op": "remove", "path": "/spec/template/spec/schedulingGates"}]`), metav1.PatchOptions{})
	harness.Must(t, err)
	cloud.AwaitLoops(1)
	harness.Must(t, harness.Equal(len(cloud.Orders()), 0))

	queue.Set("queue", "120")
	c.AwaitReadyPods("app=worker", 12)
	harness.Must(t, harness.Equal(cloud.Target("workers"), 3))
	awaitAutoscalerEvent(t, c, "SuccessfulRescale")

	queue.Set("queue", "0")
	c.AwaitReadyPods("app=worker", 0)
	awaitWorkerStatus(t, c, "the worker is asleep again", autoscalerCondition("ScaledToZero", corev1.ConditionTrue))
	cloud.AwaitTarget("workers", 0)
}

func TestOutageBringsTheFallbackAndRecoveryEndsIt(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	c.ApplyFile(harness.Path(t, autoscalerCRD))
	queue := metricsapi.New(c)
	queue.Set("queue", "20")
	queue.ServeExternal()
	cloud := c.StartCloud(harness.Group("workers", "4", "16Gi"))
	c.Create(harness.Deployment("worker", 1, "1", "1Gi"))
	c.Apply(queueWorker)
	tandem := c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=1s", "--leader-elect=false")
	c.AwaitReadyPods("app=worker", 2)

	queue.Fail("queue")
	awaitWorkerStatus(t, c, "the failure is dated", func(s hpa.Status) bool {
		return len(s.CurrentMetrics) == 1 && s.CurrentMetrics[0].External.FirstFailureTime != nil
	})
	// Instead of waiting three minutes, a successor finds that most of them have passed.
	tandem.Kill()
	began := time.Now().Add(-175 * time.Second).Truncate(time.Second)
	patch := fmt.Sprintf(`[{"op": "replace", "path": "/status/currentMetrics/0/external/firstFailureTime", "value": %q}]`, began.UTC().Format(time.RFC3339))
	_, err := workloadAutoscalers(c).Patch(t.Context(), "worker", types.JSONPatchType, []byte(patch), metav1.PatchOptions{}, "status")
	harness.Must(t, err)
	tandem = c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=1s", "--leader-elect=false")

	c.AwaitReadyPods("app=worker", 3)
	awaitWorkerStatus(t, c, "the fallback shows, and began on time", func(s hpa.Status) bool {
		metric := s.CurrentMetrics[0].External
		return metric.FallbackStatus == hpa.FallbackActive && metric.FirstFailureTime.Time.Equal(began) && s.LastScaleTime.Sub(began) >= 3*time.Minute
	})
	awaitAutoscalerEvent(t, c, "ExternalMetricFallbackActivated")
	page, err := tandem.Get("/metrics")
	harness.Must(t, err)
	if want := `tandem_autoscaler_active_fallbacks{kind="WorkloadAutoscaler",name="worker",namespace="default"} 1`; !strings.Contains(page, want) {
		t.Errorf("/metrics lacks %s", want)
	}

	queue.Set("queue", "10")
	c.AwaitReadyPods("app=worker", 1)
	awaitWorkerStatus(t, c, "the fallback has ended", autoscalerCondition("ExternalMetricFallbackActive", corev1.ConditionFalse))
}

func nativeAutoscaler(name, rest string) string {
	return fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  maxReplicas: 20
  %[2]s`, name, rest)
}

func TestForecastOrdersAheadOfTheStockControllerAndWritesToNoWorkload(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{StockHPA: true, HPASyncPeriod: time.Second, Audit: true})
	usage := metricsapi.New(c)
	usage.Set("cpu", "1")
	usage.ServeResource()
	group := harness.Group("general", "4", "16Gi")
	group.Size = 1
	cloud := c.StartCloud(group)
	c.Create(harness.Deployment("web", 2, "1", "1Gi"))
	// After its first step, the policy holds the stock controller for longer than the test lasts.
	c.Apply(nativeAutoscaler("web", `metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  behavior: {scaleUp: {policies: [{type: Percent, value: 100, periodSeconds: 600}]}}`))
	c.AwaitReadyPods("app=web", 2)
	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=1s", "--hpa-sync-period=1s", "--default-boot-time=12m")
	cloud.AwaitLoops(1)

	usage.Set("cpu", "10")
	c.AwaitReadyPods("app=web", 4)
	cloud.AwaitTarget("general", 2)
	cloud.AwaitLoops(3)
	if orders, pods := cloud.Orders(), c.Pods("app=web"); len(orders) != 1 || len(pods) != 4 {
		t.Errorf("there are %d pods and the orders %v; want one node for the next step's 4 pods", len(pods), orders)
	}
	writes := c.Writes(harness.TandemUser)
	if len(writes) == 0 {
		t.Error("the audit log shows not even Tandem's lease")
	}
	for _, write := range writes {
		if !slices.Contains([]string{"leases", "configmaps", "events", "nodes", "selfsubjectaccessreviews"}, write.Resource) {
			t.Errorf("Tandem wrote: %+v", write)
		}
	}
}

func TestDriveModeScalesNativeAutoscalersOnAPIsThatAppearLater(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	group := harness.Group("general", "16", "64Gi")
	group.Size = 1
	cloud := c.StartCloud(group)
	metrics := map[string]string{
		"container": `{type: ContainerResource, containerResource: {name: cpu, container: main, target: {type: AverageValue, averageValue: 1}}}`,
		"pods":      `{type: Pods, pods: {metric: {name: sessions}, target: {type: AverageValue, averageValue: 1}}}`,
		"object": `{type: Object, object: {describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop},
    metric: {name: hits}, target: {type: AverageValue, averageValue: 1}}}`,
	}
	for name, metric := range metrics {
		c.Create(harness.Deployment(name, 1, "100m", "1Gi"))
		c.Apply(nativeAutoscaler(name, "metrics: ["+metric+"]"))
	}
	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=1s", "--hpa-mode=drive", "--hpa-sync-period=1s")
	awaitReason := func(name, want string) {
		c.Eventually("the status of "+name+" says "+want, func() error {
			a, err := c.Client.AutoscalingV2().HorizontalPodAutoscalers(metav1.NamespaceDefault).Get(t.Context(), name, metav1.GetOptions{})
			if err == nil && !strings.Contains(a.Status.String(), want) {
				err = fmt.Errorf("it is %s", a.Status.String())
			}
			return err
		})
	}
	awaitReason("object", "does not serve custom.metrics.k8s.io")

	server := metricsapi.New(c)
	for _, metric := range []string{"cpu", "sessions", "hits"} {
		server.Set(metric, "3")
	}
	server.ServeResource()
	server.ServeCustom()
	for name := range metrics {
		c.AwaitReadyPods("app="+name, 3)
		awaitReason(name, "ValidMetricFound")
	}
}

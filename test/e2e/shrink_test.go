package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

const toBeDeletedTaint = "ToBeDeletedByClusterAutoscaler"

// briskly shortens scale-down's waits from minutes to seconds.
func briskly(more ...string) []string {
	return append([]string{
		"--scan-interval=500ms", "--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=1s",
		"--scale-down-delay-after-failure=1s", "--node-delete-delay-after-taint=1s",
	}, more...)
}

// standingGroup starts a cloud whose group "general" has so many ready nodes of 4 cores.
func standingGroup(c *harness.Cluster, nodes int) *harness.Cloud {
	group := harness.Group("general", "4", "16Gi")
	group.Size = nodes
	cloud := c.StartCloud(group)
	c.Eventually("the group's nodes take pods", func() error {
		return harness.Equal(len(slices.DeleteFunc(c.Nodes(), func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 })), nodes)
	})
	return cloud
}

// sprawl runs two small pods of "web" on two nodes, either of which could hold both.
func sprawl(c *harness.Cluster, annotations map[string]string) *harness.Cloud {
	cloud := standingGroup(c, 2)
	web := harness.Deployment("web", 2, "500m", "1Gi")
	web.Spec.Template.Annotations = annotations
	web.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(600))
	web.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: web.Spec.Selector, NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor),
	}}
	c.Create(web)
	c.AwaitReadyPods("app=web", 2)
	return cloud
}

func awaitEventReasons(t *testing.T, c *harness.Cluster, reasons ...string) {
	t.Helper()
	for _, reason := range reasons {
		c.Eventually("there is a "+reason+" event", func() error {
			list, err := c.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: "source=cluster-autoscaler,reason=" + reason})
			harness.Must(t, err)
			return harness.Equal(len(list.Items) > 0, true)
		})
	}
}

func awaitPage(c *harness.Cluster, tandem *harness.Autoscaler, path, want string) {
	c.Eventually(path+" shows "+want, func() error {
		page, err := tandem.Get(path)
		if err != nil {
			return err
		}
		return harness.Equal(strings.Contains(page, want), true)
	})
}

func awaitNoTaint(c *harness.Cluster) {
	c.Eventually("no node is tainted or cordoned", func() error {
		for _, node := range c.Nodes() {
			if len(node.Spec.Taints) > 0 || node.Spec.Unschedulable {
				return fmt.Errorf("%s has %+v", node.Name, node.Spec)
			}
		}
		return nil
	})
}

func TestGrowsAndShrinksBackToZero(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := c.StartCloud(harness.Group("general", "4", "16Gi"))
	c.Create(harness.Deployment("web", 10, "1", "1Gi"))
	c.AwaitUnschedulablePods("app=web", 10)
	tandem := c.RunTandem(harness.Launch{Cloud: cloud}, briskly("--leader-elect=false")...)
	c.AwaitReadyPods("app=web", 10)

	c.Scale("web", 0)
	c.AwaitNodes(0)
	if orders := cloud.Orders(); len(orders) != 1 || orders[0].Delta != 3 || cloud.Target("general") != 0 {
		t.Errorf("got orders %v and a target of %d", orders, cloud.Target("general"))
	}

	awaitEventReasons(t, c, "TriggeredScaleUp", "ScaledUpGroup", "ScaleDown")
	awaitPage(c, tandem, "/health-check", "OK")
	awaitPage(c, tandem, "/metrics", `cluster_autoscaler_scaled_up_nodes_total{dra_drivers="",gpu_name="",gpu_resource_name=""} 3`)
	awaitPage(c, tandem, "/metrics", "tandem_memory_saved 1")
	configMaps := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	c.Eventually("the status is published", func() error {
		status, err := configMaps.Get(t.Context(), "cluster-autoscaler-status", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return harness.Equal(strings.Contains(status.Data["status"], "autoscalerStatus: Running"), true)
	})
	if code := tandem.Stop(); code != 0 {
		t.Errorf("it exited with %d after SIGTERM", code)
	}
	if _, err := configMaps.Get(t.Context(), "cluster-autoscaler-status", metav1.GetOptions{}); err == nil {
		t.Error("the status outlived the process")
	}
}

func webBudget(minAvailable int) string {
	return fmt.Sprintf(`
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: %d, selector: {matchLabels: {app: web}}}
`, minAvailable)
}

func TestADisruptionBudgetHoldsItsNodesUntilItIsRelaxed(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Audit: true})
	cloud := sprawl(c, nil)
	c.Apply(webBudget(2))
	tandem := c.RunTandem(harness.Launch{Cloud: cloud}, briskly("--leader-elect=false")...)
	awaitPage(c, tandem, "/metrics", `tandem_kept_nodes{check="PodDisruptionBudget"} 2`)
	cloud.AwaitLoops(6)
	podWrites := func() (resources []string) {
		for _, write := range c.Writes(harness.TandemUser) {
			if strings.HasPrefix(write.Resource, "pods") {
				resources = append(resources, write.Resource)
			}
		}
		return slices.Compact(resources)
	}
	if len(cloud.Writes()) > 0 || len(podWrites()) > 0 {
		t.Fatalf("despite the budget it wrote %v and %v", cloud.Writes(), podWrites())
	}

	c.Apply(webBudget(1))
	c.AwaitNodes(1)
	c.AwaitReadyPods("app=web", 2)
	awaitNoTaint(c)
	if got := podWrites(); !slices.Equal(got, []string{"pods/eviction"}) || len(cloud.Orders()) > 0 {
		t.Errorf("it wrote %v and ordered %v, want only an eviction", got, cloud.Orders())
	}
}

// beforeTaint runs act inside the API server's admission of the first update that
// taints a node for deletion: after the plan, and before the taint is stored.
func beforeTaint(t *testing.T, c *harness.Cluster, act func(node string)) {
	var called atomic.Bool
	var once sync.Once
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		called.Store(true)
		if strings.Contains(string(review.Request.Object.Raw), toBeDeletedTaint) {
			once.Do(func() { act(review.Request.Name) })
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)

	c.Create(&registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "before-taint"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "before-taint.test.tandem.autoscaling", AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun), TimeoutSeconds: new(int32(30)),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"nodes"}},
			}},
		}},
	})
	c.Eventually("the webhook is in force", func() error {
		_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), c.Nodes()[0].Name, types.MergePatchType,
			[]byte(`{"metadata":{"labels":{"probe":"yes"}}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return harness.Equal(called.Load(), true)
	})
}

func TestAPodBoundBetweenThePlanAndTheTaintSurvives(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := standingGroup(c, 1)
	// The first pod also shows that the namespace's service account is there.
	c.Create(harness.Pod("too-large", "64", "1Gi"))
	beforeTaint(t, c, func(node string) {
		// Nothing about the pod blocks an eviction: only its being new can save it.
		pod := harness.Pod("latecomer", "100m", "1Gi")
		pod.Spec.NodeName, pod.Annotations = node, map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
		if _, err := c.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{}); err != nil {
			t.Error(err)
		}
	})
	c.RunTandem(harness.Launch{Cloud: cloud}, briskly("--leader-elect=false")...)

	awaitEventReasons(t, c, "ScaleDownFailed")
	awaitNoTaint(c)
	cloud.AwaitLoops(3)
	c.AwaitReadyPods("app=latecomer", 1)
	if deletions := cloud.Calls(fakecloud.DeleteNodes); len(deletions) > 0 {
		t.Errorf("got %v", deletions)
	}
}

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

// verticalAutoscaler stands for the recommender too. Its bounds leave the target no slack.
func verticalAutoscaler(name, mode, policies string, targets map[string]string) string {
	var recommendations []string
	for container, target := range targets {
		recommendations = append(recommendations, fmt.Sprintf("{containerName: %s, target: %s, lowerBound: %[2]s, upperBound: %[2]s}", container, target))
	}
	return fmt.Sprintf(`
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: %[1]s}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  updatePolicy: {updateMode: %[2]q}
  resourcePolicy: {containerPolicies: [%[3]s]}
status:
  conditions: [{type: RecommendationProvided, status: "True"}]
  recommendation: {containerRecommendations: [%[4]s]}
`, name, mode, policies, strings.Join(recommendations, ", "))
}

// awaitWebhook waits until the webhook sizes pods. Its cache then has every earlier VPA too.
func awaitWebhook(t *testing.T, c *harness.Cluster, name string) {
	c.Create(harness.Deployment(name, 0, "1m", "1Mi"))
	c.Apply(verticalAutoscaler(name, "Initial", "", map[string]string{"main": "{cpu: 123m}"}))
	c.Eventually("the webhook sizes pods", func() error {
		sets, err := c.Client.AppsV1().ReplicaSets(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{LabelSelector: "app=" + name})
		if err != nil || len(sets.Items) == 0 {
			return errors.Join(err, errors.New("no ReplicaSet yet"))
		}
		pod := harness.Pod(name, "1m", "1Mi")
		// A LimitRange's default limit would cap the request, since the webhook keeps their ratio.
		pod.Spec.Containers[0].Resources.Limits = pod.Spec.Containers[0].Resources.Requests
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: sets.Items[0].Name, UID: sets.Items[0].UID, Controller: new(true)}}
		if pod, err = c.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
			return err
		}
		return harness.Equal(pod.Spec.Containers[0].Resources.Requests.Cpu().String(), "123m")
	})
}

type podSize struct{ milliCPU, memory int64 }

func sizeOf(pod *corev1.Pod) podSize {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return podSize{requests.Cpu().MilliValue(), requests.Memory().Value()}
}

func TestThePlanHasTheSizesThatTheRealVPAWebhookGives(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := c.StartCloud(harness.Group("general", "64", "256Gi"))
	c.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: most}, spec: {limits: [{type: Container, max: {cpu: 8}, defaultRequest: {cpu: 10m}}]}}`)
	c.StartVPAWebhook()
	const main, helper = "{cpu: 3, memory: 3Gi}", "{cpu: 250m, memory: 200Mi}"
	both := map[string]string{"main": main, "helper": helper}
	cases := map[string]struct {
		mode, policies string
		targets        map[string]string
	}{
		"switched-off": {"Off", "", both}, "initial": {"Initial", "", both}, "recreate": {"Recreate", "", both}, "auto": {"Auto", "", both},
		"in-place-or-recreate": {"InPlaceOrRecreate", "", both}, "in-place": {"InPlace", "", both},
		"bounded":       {"Recreate", `{containerName: "*", maxAllowed: {cpu: 1500m}, minAllowed: {memory: 1Gi}}`, both},
		"requests-only": {"Recreate", `{containerName: main, controlledValues: RequestsOnly}`, both},
		// It is the recommender that leaves out what a policy does not control.
		"one-container": {"Recreate", `{containerName: helper, mode: "Off"}`, map[string]string{"main": main}},
		"one-resource":  {"Recreate", `{containerName: main, controlledResources: [memory]}`, map[string]string{"main": "{memory: 3Gi}", "helper": helper}},
	}
	for name, test := range cases {
		d := harness.Deployment(name, 0, "500m", "1Gi")
		containers := &d.Spec.Template.Spec.Containers
		// The limit keeps its ratio to the request, so the LimitRange caps both.
		(*containers)[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
		*containers = append(*containers, corev1.Container{Name: "helper", Image: "helper", Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}, Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")},
		}})
		c.Create(d)
		c.Apply(verticalAutoscaler(name, test.mode, test.policies, test.targets))
	}
	awaitWebhook(t, c, "probe")

	// The plans come first, so that no real pod can teach them.
	snapshot := harness.WriteFile(t, "snapshot.json", c.Tandem(harness.Launch{Cloud: cloud}, "snapshot"))
	for name := range cases {
		c.Scale(name, 1)
	}
	c.AwaitUnschedulablePods("app", len(cases))
	sizes := map[podSize]bool{}
	for name := range cases {
		var p plan.Plan
		harness.Must(t, json.Unmarshal([]byte(c.Tandem(harness.Launch{}, "plan", "-f", snapshot, "--set-replicas", name+"=1", "-o", "json")), &p))
		if len(p.Nodes) != 1 {
			t.Fatalf("%s: the plan has the nodes %v, want one", name, p.Nodes)
		}
		pending := map[string]int64{}
		for _, fill := range p.Nodes[0].Fill {
			pending[fill.Resource] = fill.Pending
		}
		admitted := sizeOf(&c.Pods("app=" + name)[0])
		if planned := (podSize{pending["cpu"], pending["memory"]}); planned != admitted {
			t.Errorf("%s: planned %+v, and the webhook gave %+v", name, planned, admitted)
		}
		sizes[admitted] = true
	}
	if len(sizes) < 5 {
		t.Errorf("the cases gave only the sizes %v", sizes)
	}
}

// startWithVPA runs four pods of "web" that fill one node, and a VPA that wants them at so many cores.
func startWithVPA(t *testing.T, mode string, cores int) (*harness.Cluster, *harness.Cloud) {
	c := harness.Start(t, harness.Options{})
	c.StartVPAWebhook()
	general, large := pricedGroup("general", 0.2, fakecloud.InStock), harness.Group("large", "12", "48Gi")
	general.Size, large.HourlyPrice = 1, 0.7
	cloud := c.StartCloud(general, large)
	c.Create(harness.Deployment("web", 4, "1", "1Gi"))
	c.AwaitReadyPods("app=web", 4)
	c.Apply(verticalAutoscaler("web", mode, "", map[string]string{"main": fmt.Sprintf("{cpu: %d, memory: 1Gi}", cores)}))
	awaitWebhook(t, c, "probe")
	return c, cloud
}

func TestEvictionsByTheRealVPAUpdaterFindTheirRoomOrdered(t *testing.T) {
	t.Parallel()
	// No node of today holds six cores, so the kubelet cannot resize in place, and the updater evicts.
	for mode, cores := range map[string]int{"Recreate": 2, "InPlaceOrRecreate": 6} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			c, cloud := startWithVPA(t, mode, cores)
			history, boot := c.FollowPods(), cloud.HoldBoots()
			c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=500ms", "--leader-elect=false")
			cloud.AwaitLoops(2)
			c.StartVPAUpdater(2 * time.Second)
			c.Eventually("the updater evicts", func() error { return harness.Equal(len(history.First(harness.Evicted)) > 0, true) })
			cloud.AwaitLoops(2)
			boot()
			c.Eventually("all pods run at the new size", func() error {
				return harness.Equal(c.CountPods("app=web", func(pod *corev1.Pod) bool {
					return harness.Ready(pod) && pod.Status.ContainerStatuses[0].Resources.Requests.Cpu().Value() == int64(cores)
				}), 4)
			})
			cloud.AwaitLoops(2)

			firstEviction := history.First(harness.Evicted)[0].Seen
			for _, order := range cloud.Orders() {
				if order.At.After(firstEviction) {
					t.Errorf("%s came after the first eviction, at %s", order, firstEviction.Format(time.TimeOnly))
				}
			}
			if bought := 4*cloud.Target("general") + 12*cloud.Target("large"); bought > 4+4*cores {
				t.Errorf("the groups have %d cores for pods that need %d", bought, 4*cores)
			}
		})
	}
}

func TestRoomForTheVPAIsGivenUpWhenItsUpdaterDoesNotRun(t *testing.T) {
	t.Parallel()
	c, cloud := startWithVPA(t, "Recreate", 2)
	launch := harness.Launch{Cloud: cloud}
	tandem := c.RunTandem(launch, briskly("--leader-elect=false")...)
	c.AwaitNodes(2)
	awaitNoTaint(c)
	cloud.AwaitLoops(10)
	if writes := cloud.Writes(); len(writes) != 1 {
		t.Fatalf("got %v, want one order, whose node is held", writes)
	}

	// A plan with the controller's memory, at a later time, stands in for the wait.
	tandem.Stop()
	for wait, givenUp := range map[time.Duration]bool{10 * time.Minute: false, 16 * time.Minute: true} {
		var p plan.Plan
		harness.Must(t, json.Unmarshal([]byte(c.Tandem(launch, "plan", "-o", "json", "--now="+time.Now().Add(wait).Format(time.RFC3339))), &p))
		reported := slices.ContainsFunc(p.Findings, func(f plan.Finding) bool { return f.Code == plan.ResizeStalled })
		if removed := len(p.ScaleDowns) == 1; removed != givenUp || reported != givenUp || len(p.ScaleUps) > 0 {
			t.Errorf("after %s: got the orders %v, the removals %v and the findings %v", wait, p.ScaleUps, p.ScaleDowns, p.Findings)
		}
	}
}

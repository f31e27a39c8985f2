package source_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source"
)

func TestHandWrittenObjectsGetWhatAClusterWouldGiveThem(t *testing.T) {
	state := load(t, stdin(node("n", ""), webWith("  replicas: 3\n", ""), `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: n, hostNetwork: true,
  containers: [{name: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 2}}}]}}`))
	p, n := state.Pods[0], state.Nodes[0]
	equal(t, "namespace", "default", p.Namespace)
	equal(t, "request from limit", "2", p.Spec.Containers[0].Resources.Requests.Cpu().String())
	equal(t, "host port", 80, p.Spec.Containers[0].Ports[0].HostPort)
	equal(t, "ready", true, podutil.IsPodReady(p))
	equal(t, "replicas", 1, *state.Deployments[0].Spec.Replicas)
	equal(t, "node labels", map[string]string{corev1.LabelHostname: "n", corev1.LabelOSStable: "linux"}, n.Labels)
	equal(t, "pod limit", 110, n.Status.Allocatable.Pods().Value())
	equal(t, "namespaces", []string{"default", "shop"}, names(state.Namespaces))
}

func TestAPodOnAnAbsentNodeIsAWarning(t *testing.T) {
	state := load(t, stdin(node("here", ""), pod("a", "nodeName: here"), pod("b", "nodeName: gone"), pod("c", "nodeName: gone")))
	equal(t, "warnings", []plan.Finding{plan.Malformed("Pod default/b", "is on the node gone, which the input lacks, so it takes no room (pods like it: 2)")}, state.Findings)
}

func TestAMisindentedTemplateIsAWarning(t *testing.T) {
	state := load(t, stdin(webWith("containers:", "container:")))
	if len(state.Findings) != 1 || !strings.Contains(state.Findings[0].Message, "has no containers") {
		t.Errorf("warnings: %v", state.Findings)
	}
}

func TestOwnerReferencesFollowTheirOwners(t *testing.T) {
	stored := func(name, uid, owner string) string {
		return "{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: " + name + ", namespace: shop, resourceVersion: '1', uid: " + uid +
			", ownerReferences: [{kind: Deployment, name: " + owner + ", uid: old, controller: true}]}}"
	}
	state := load(t, stdin(web, webWith("name: web", "name: api\n  uid: new"),
		stored("a", "same", "web"), stored("b", "same", "api"),
		"{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop, ownerReferences: [{kind: ReplicaSet, name: b}]}}"))
	api, web, a, b := state.Deployments[0], state.Deployments[1], state.ReplicaSets[0], state.ReplicaSets[1]
	equal(t, "a manifest takes over a dump's children", true, metav1.IsControlledBy(a, web))
	equal(t, "a recreated owner takes over the old one's", false, metav1.IsControlledBy(b, api))
	equal(t, "a copied UID is kept twice", false, a.UID == b.UID)
	equal(t, "a reference by name alone holds", true, metav1.IsControlledBy(state.Pods[0], b))
}

func TestOrderChangesNothing(t *testing.T) {
	job := "{apiVersion: batch/v1, kind: Job, metadata: {generateName: run-}, spec: {template: {spec: {containers: [{name: a}]}}}}"
	documents := []string{web, pod("b", ""), pod("a", ""), job, job, node("n", "pool: a"), nodeGroup("g", "maxSize: 1, nodeSelector: {}")}
	want := load(t, stdin(documents...))
	slices.Reverse(documents)
	equal(t, "state", want, load(t, stdin(documents...)))
	equal(t, "jobs", 2, len(want.Jobs))
}

func TestTheTimeIsTheNewestObservation(t *testing.T) {
	dump := `{apiVersion: v1, kind: Pod, metadata: {name: p, creationTimestamp: "2026-01-01T10:00:00Z", deletionTimestamp: "2026-01-01T13:00:00Z"}}`
	metric := `{apiVersion: external.metrics.k8s.io/v1beta1, kind: ExternalMetricValueList, items: [{metricName: q, value: 1, timestamp: 2026-01-01T12:00:00+01:00}]}`
	at := func(hour int) time.Time { return time.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC) }
	equal(t, "objects", at(10), load(t, stdin(dump)).Now)
	equal(t, "metrics", at(11), load(t, stdin(metric, dump)).Now)
	equal(t, "as Python writes it", at(11), load(t, stdin(strings.Replace(metric, "01T12", "01 12", 1))).Now)
	request := stdin(dump)
	request.Now = at(5)
	equal(t, "given", at(5), load(t, request).Now)
	equal(t, "none", 2000, load(t, stdin(web)).Now.Year())
}

func TestOlderAutoscalersMeanWhatNewOnesDo(t *testing.T) {
	scaler := func(version, annotations, spec string) string {
		return "{apiVersion: autoscaling/" + version + ", kind: HorizontalPodAutoscaler, metadata: {name: h, annotations: {" + annotations +
			"}}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9, " + spec + "}}"
	}
	const today = "metrics: [{type: External, external: {metric: {name: q}, target: {type: AverageValue, averageValue: 30}}}, " +
		"{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]"
	const annotation = "autoscaling.alpha.kubernetes.io/metrics: "
	want := load(t, stdin(scaler("v2", "", today))).Autoscalers
	for _, older := range []string{
		scaler("v2beta2", "", today),
		scaler("v2beta1", "", "metrics: [{type: External, external: {metricName: q, targetAverageValue: 30}}, {type: Resource, resource: {name: cpu, targetAverageUtilization: 60}}]"),
		scaler("v1", annotation+`'[{"type":"External","external":{"metricName":"q","targetAverageValue":"30"}}]'`, "targetCPUUtilizationPercentage: 60"),
	} {
		equal(t, older, want, load(t, stdin(older)).Autoscalers)
	}
	_, err := source.Load(t.Context(), stdin(scaler("v1", annotation+`'[{"type":'`, "")))
	failsWith(t, err, "annotation autoscaling.alpha.kubernetes.io/metrics")
}

func TestOlderBudgetsAndDeviceClaimsAreConverted(t *testing.T) {
	state := load(t, stdin("{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {}}}",
		"{apiVersion: resource.k8s.io/v1beta1, kind: ResourceClaim, metadata: {name: c}, spec: {devices: {requests: [{name: r, deviceClassName: gpu}]}}}"))
	equal(t, "an empty beta selector", nil, state.PodDisruptionBudgets[0].Spec.Selector)
	equal(t, "device class", "gpu", state.ResourceClaims[0].Spec.Devices.Requests[0].Exactly.DeviceClassName)
}

func TestAHandWrittenBudgetAllowsWhatItsPodsDo(t *testing.T) {
	for budget, want := range map[string]int32{
		"minAvailable: 1}": 1, "minAvailable: 50%}": 0, "maxUnavailable: 2}": 1,
		"minAvailable: 1}, status: {disruptionsAllowed: 0}": 0,
	} {
		state := load(t, stdin(pod("a", "nodeName: n"), pod("b", "nodeName: n"), pod("waiting", ""),
			"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {}, "+budget+"}"))
		equal(t, budget, want, int32(cluster.NewIndex(state).Budgets()[0].Allowed))
	}
}

func TestMetricObjectsReachTheirAutoscalers(t *testing.T) {
	state := load(t, stdin(web, `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h, namespace: shop}, spec: {
  scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 9, metrics: [
  {type: External, external: {metric: {name: q}, target: {type: Value, value: 1}}},
  {type: Object, object: {describedObject: {kind: Service, name: s}, metric: {name: rps}, target: {type: Value, value: 1}}}]}}`,
		"{apiVersion: external.metrics.k8s.io/v1beta1, kind: ExternalMetricValueList, items: [{metricName: q, value: 2}, {metricName: q, value: 3}]}",
		"{apiVersion: custom.metrics.k8s.io/v1beta1, kind: MetricValueList, items: [{describedObject: {kind: Service, name: s, namespace: shop}, metricName: rps, value: 7}]}"))
	readings := state.Readings[state.Autoscalers[0].Key()]
	equal(t, "values", []int64{5000, 7000}, []int64{readings[0].Total.Milli, readings[1].Total.Milli})

	state = load(t, source.Request{Paths: []string{spike}})
	equal(t, "pods with usage", 4, len(state.Readings[state.Autoscalers[0].Key()][0].Pods))
}

func TestANodeIsInOneGroupAtMost(t *testing.T) {
	const spec = "maxSize: 3, nodeSelector: {matchLabels: {pool: a}}"
	_, err := source.Load(t.Context(), stdin(node("n", "pool: a"), nodeGroup("one", spec), nodeGroup("two", spec)))
	failsWith(t, err, "line 5: NodeGroup two", `node "n"`, `group "one"`)
}

func TestTheKeptNodeGroupFileStillReads(t *testing.T) {
	const path = "testdata/nodegroup-v1alpha1.yaml"
	groups, err := source.ReadNodeGroups(t.Context(), path)
	must(t, err)
	equal(t, "groups", []string{"general-a"}, names(groups))
	g := load(t, source.Request{Paths: []string{path}}).NodeGroups[0]
	equal(t, "sizes", []int{1, 20, 3}, []int{g.MinSize, g.MaxSize, g.TargetSize})
	equal(t, "members", []string{"member"}, g.Members)
	equal(t, "price", 0.192, *g.HourlyPrice)
	equal(t, "boot time", 2*time.Minute, g.Options.BootTime.Duration)
	equal(t, "cpu", 3920, g.Template.Node.Status.Allocatable.Cpu().MilliValue())
	equal(t, "taint", "dedicated=web:NoSchedule", g.Template.Node.Spec.Taints[0].ToString())
	equal(t, "attach limit", 25, g.Template.AttachLimits["ebs.csi.aws.com"])
}

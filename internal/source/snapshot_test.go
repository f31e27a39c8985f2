package source_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source"
)

func snapshotOf(t testing.TB, input *source.Input) string {
	t.Helper()
	var out bytes.Buffer
	must(t, source.WriteSnapshot(&out, input))
	return out.String()
}

func TestASnapshotReadsBackAsItWasWritten(t *testing.T) {
	const created = "creationTimestamp: '2026-01-01T00:00:00Z'"
	const host = "{apiVersion: v1, kind: Node, metadata: {name: host, uid: host, " + created + ", labels: {pool: a}}}"
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: default, uid: default, " + created + "}}"
	absurd := strings.Replace(stored("absurd", "nodeName: host, overhead: {memory: 100Ei}"), "uid:", created+", uid:", 1)
	for name, request := range map[string]source.Request{
		"files":                       {Paths: []string{spike}},
		"a cluster with a faulty pod": {Cluster: newCluster(t, host, namespace, absurd, priorities).Clients, Options: source.Options{Provider: newProvider("a")}},
	} {
		want, err := source.Load(t.Context(), request)
		must(t, err)
		want.Memory = []byte(`{"version":1}`)
		got, err := source.Load(t.Context(), stdin(snapshotOf(t, want)))
		must(t, err)
		equal(t, name, want, got)
	}
}

func TestASnapshotHoldsNoSecrets(t *testing.T) {
	const metadata = "metadata: {name: x, annotations: {kubectl.kubernetes.io/last-applied-configuration: SECRET, kubernetes.io/change-cause: SECRET, mine: SECRET}}"
	const spec = `{initContainers: [&c {name: a, command: [SECRET], args: [SECRET], env: [{name: A, value: SECRET}], envFrom: [{secretRef: {name: SECRET}}],
  livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: a, value: SECRET}]}}, lifecycle: {preStop: {exec: {command: [SECRET]}}}}],
  containers: [*c], ephemeralContainers: [*c], imagePullSecrets: [{name: SECRET}],
  volumes: [{name: a, csi: {driver: d, volumeAttributes: {key: SECRET}}}, {name: b, flexVolume: {driver: d, options: {key: SECRET}}},
    {name: c, ephemeral: {volumeClaimTemplate: {` + metadata + `}}}]}`
	const template = "spec: {template: {" + metadata + ", spec: " + spec + "}}"
	var documents []string
	for kind, body := range map[string]string{
		"v1, kind: Pod":                         "spec: " + spec + ", status: {message: SECRET, containerStatuses: [{name: a, lastState: {terminated: {message: SECRET}}}]}",
		"v1, kind: Node":                        "",
		"v1, kind: Secret":                      "stringData: {a: SECRET}",
		"v1, kind: ConfigMap":                   "data: {a: SECRET}",
		"v1, kind: ReplicationController":       template,
		"apps/v1, kind: Deployment":             template,
		"apps/v1, kind: ReplicaSet":             template,
		"apps/v1, kind: StatefulSet":            template,
		"apps/v1, kind: DaemonSet":              template,
		"batch/v1, kind: Job":                   template,
		"v1, kind: PersistentVolume":            "spec: {mountOptions: [SECRET], csi: {driver: d, volumeAttributes: {key: SECRET}}}",
		"storage.k8s.io/v1, kind: StorageClass": "parameters: {key: SECRET}",
		"resource.k8s.io/v1, kind: DeviceClass": "spec: {config: [{opaque: {parameters: {key: SECRET}}}]}",
	} {
		documents = append(documents, "{apiVersion: "+kind+", "+metadata+", "+body+"}")
	}
	request := stdin(documents...)
	request.Provider = newProvider("a")
	saved := snapshotOf(t, &source.Input{State: load(t, request)})
	equal(t, "objects", 11, strings.Count(saved, `"metadata":{"name":"x","namespace":"default","uid"`)+strings.Count(saved, `"metadata":{"name":"x","uid"`))
	for line := range strings.Lines(saved) {
		if strings.Contains(line, "SECRET") {
			t.Errorf("a secret is in %s", line)
		}
	}
}

func TestTheKeptSnapshotStillReads(t *testing.T) {
	input, err := source.Load(t.Context(), source.Request{Paths: []string{"testdata/snapshot-v1.json"}})
	must(t, err)
	state := input.State
	equal(t, "time", time.Date(2026, 11, 27, 9, 0, 30, 0, time.UTC), state.Now)
	equal(t, "nodes, pods and groups", []int{2, 6, 3}, []int{len(state.Nodes), len(state.Pods), len(state.NodeGroups)})
	equal(t, "members", []string{"ip-10-0-1-7"}, state.NodeGroups[0].Members)
	equal(t, "attach limit", 23, state.NodeGroups[2].Template.AttachLimits["ebs.csi.aws.com"])
	sample := state.Readings["HorizontalPodAutoscaler/shop/web"][0].Pods["web-7d9f-4kx2p"]
	equal(t, "usage and its window", []int64{1520, 15}, []int64{sample.Milli, int64(sample.Window.Seconds())})
	equal(t, "memory", `{"version":1}`, string(input.Memory))
}

func TestReadingsStayWithTheirMetricWhenAnAutoscalerIsEdited(t *testing.T) {
	request := stdin(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9, metrics: [
    {type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}},
    {type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 1}}}]}}`)
	request.Paths = []string{"testdata/snapshot-v1.json", "-"}
	readings := load(t, request).Readings["HorizontalPodAutoscaler/shop/web"]
	equal(t, "pods with a sample of memory and of cpu", []int{0, 4}, []int{len(readings[0].Pods), len(readings[1].Pods)})
}

func TestANewerOrDamagedSnapshotIsRefused(t *testing.T) {
	saved := snapshotOf(t, &source.Input{State: load(t, source.Request{Paths: []string{spike}})})
	for text, want := range map[string]string{
		strings.Replace(saved, `"version":1`, `"version":2`, 1):        "the snapshot has version 2",
		strings.Replace(saved, `"targetSize":1`, `"targetSize":-1`, 1): "target size",
		saved[:len(saved)/2]: "cut short",
	} {
		_, err := source.Load(t.Context(), stdin(text))
		failsWith(t, err, want)
	}
}

func TestASnapshotsWarningsWithoutACodeBecomeFindings(t *testing.T) {
	state := load(t, stdin(`{apiVersion: tandem.autoscaling/v1alpha1, kind: Snapshot, version: 1,
  warnings: [{object: Pod a/b, message: bad}, {object: cloud, message: down, unavailable: true}]}`))
	equal(t, "findings", []plan.Finding{plan.Malformed("Pod a/b", "bad"), plan.Unavailable("cloud", "down")}, state.Findings)
}

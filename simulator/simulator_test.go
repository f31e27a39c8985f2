package simulator_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/simulator"
)

func clusterOf(parts ...fixture.Part) simulator.Cluster {
	s := fixture.State(parts...)
	return simulator.Cluster{
		Nodes: s.Nodes, Pods: s.Pods, CSINodes: s.CSINodes, StorageClasses: s.StorageClasses, ReplicaSets: s.ReplicaSets,
		PersistentVolumeClaims: s.PersistentVolumeClaims, PersistentVolumes: s.PersistentVolumes,
	}
}

// countPlaced places n pods, and returns how many found a node.
func countPlaced(sim *simulator.Simulator, n int, pod func(name string) fixture.PodBuilder) int {
	pool, placed := sim.NewPool(sim.Nodes()), 0
	for i := range n {
		if pool.Place(pod(fmt.Sprint("p", i)).Obj()) != nil {
			placed++
		}
	}
	return placed
}

func TestRequestsFollowTheSchedulersRule(t *testing.T) {
	asking := func(cpu string) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Requests: fixture.Resources(cpu, "1Gi")}
	}
	tests := map[string]struct {
		change func(*corev1.Pod)
		cpu    int64
	}{
		"containers add up": {func(p *corev1.Pod) {
			p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "b", Resources: asking("250m")})
		}, 750},
		"limits do not count":     {func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Limits = fixture.Resources("2", "2Gi") }, 500},
		"a larger init container": {func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{{Resources: asking("2")}} }, 2000},
		"a sidecar adds": {func(p *corev1.Pod) {
			p.Spec.InitContainers = []corev1.Container{{Resources: asking("100m"), RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		}, 600},
		"overhead adds":           {func(p *corev1.Pod) { p.Spec.Overhead = fixture.Resources("250m", "1Mi") }, 750},
		"pod-level requests rule": {func(p *corev1.Pod) { p.Spec.Resources = new(asking("3")) }, 3000},
		"a shrink in progress keeps the old size": {func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: fixture.Container, Resources: new(asking("1"))}}
		}, 1000},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			pod := fixture.Pod("p").Requests("500m", "1Gi").With(test.change).Obj()
			if got := simulator.Requests(pod).Get(corev1.ResourceCPU); got != test.cpu {
				t.Errorf("got %dm, want %dm", got, test.cpu)
			}
		})
	}
}

func TestPodsThatDifferOnlyInNamesAreOneClass(t *testing.T) {
	sim := newSimulator(t, clusterOf(fixture.StorageClass("disk"),
		fixture.Claim("v0", "disk").BoundIn("a"), fixture.Claim("v1", "disk").BoundIn("a"), fixture.Claim("v2", "disk").BoundIn("b")))
	replica := func(i int) *corev1.Pod {
		return fixture.Pod(fmt.Sprint("db-", i)).Label("index", fmt.Sprint(i)).Label("app", "db").Avoid(corev1.LabelHostname, "db").Mount(fmt.Sprint("v", i)).Obj()
	}
	classes := sim.Classify([]*corev1.Pod{replica(0), replica(1), replica(2)})
	if classes[0] != classes[1] || classes[0] == classes[2] {
		t.Errorf("want one class for each zone, got %p, %p and %p", classes[0], classes[1], classes[2])
	}
}

func TestMigratedVolumesCountAgainstTheirDriver(t *testing.T) {
	cluster := clusterOf(fixture.Node("n", "4", "16Gi"), fixture.CSINode("n", 2),
		fixture.Times(3, func(i int) fixture.Part { return fixture.Claim(fmt.Sprint("p", i), "gp2").BoundIn("") }))
	cluster.CSINodes[0].Spec.Drivers[0].Name = "ebs.csi.aws.com"
	for _, volume := range cluster.PersistentVolumes {
		volume.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{AWSElasticBlockStore: &corev1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-" + volume.Name}}
	}
	sim := newSimulator(t, cluster)
	if got := countPlaced(sim, 3, func(name string) fixture.PodBuilder { return fixture.Pod(name).Mount(name) }); got != 2 {
		t.Errorf("%d pods were placed, want 2", got)
	}
	refusals := sim.Refusals(fixture.Pod("p2").Mount("p2").Obj(), sim.Node("n"), "n")
	if want := "needs 1 ebs.csi.aws.com attachments; n has 0 of 2 free"; len(refusals) != 1 || refusals[0].Message != want {
		t.Errorf("got %+v, want %q", refusals, want)
	}
}

func TestAFreeVolumeServesOnePod(t *testing.T) {
	local := fixture.StorageClass("local")
	local.Provisioner = "kubernetes.io/no-provisioner"
	cluster := clusterOf(fixture.Node("n", "4", "16Gi"), local,
		fixture.Times(3, func(i int) fixture.Part { return fixture.Claim(fmt.Sprint("p", i), "local") }))
	for _, name := range []string{"one", "two"} {
		claim := cluster.PersistentVolumeClaims[0].Spec
		cluster.PersistentVolumes = append(cluster.PersistentVolumes, &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
			Spec: corev1.PersistentVolumeSpec{StorageClassName: "local", AccessModes: claim.AccessModes, VolumeMode: claim.VolumeMode, Capacity: claim.Resources.Requests},
		})
	}
	// Each pod has a profile of its own, and the profiles must not give out one volume twice.
	profile, err := simulator.LoadProfile([]byte(profileHeader + "profiles: [{schedulerName: p0}, {schedulerName: p1}, {schedulerName: p2}]"))
	if err != nil {
		t.Fatal(err)
	}
	several, err := simulator.New(cluster, profile)
	if err != nil {
		t.Fatal(err)
	}
	defer several.Close()
	pod := func(name string) fixture.PodBuilder {
		pod := fixture.Pod(name).Mount(name)
		pod.Spec.SchedulerName = name
		return pod
	}
	one := newSimulator(t, cluster)
	for _, sim := range []*simulator.Simulator{one, one, several, several} { // The second time shows that a revert gives the volumes back.
		sim.Try(func() bool {
			if got := countPlaced(sim, 3, pod); got != 2 {
				t.Errorf("%d pods were placed, want 2", got)
			}
			return false
		})
	}
}

func TestADriverThatMustBeInstalled(t *testing.T) {
	cluster := clusterOf(fixture.Node("bare", "4", "16Gi"), fixture.Node("ready", "4", "16Gi"), fixture.CSINode("ready", 5), fixture.Claim("v", "disk").BoundIn(""))
	cluster.CSIDrivers = []*storagev1.CSIDriver{{ObjectMeta: metav1.ObjectMeta{Name: fixture.Driver}, Spec: storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: new(true)}}}
	sim := newSimulator(t, cluster)
	if node := sim.NewPool(sim.Nodes()).Place(fixture.Pod("p").Mount("v").Obj()); node != sim.Node("ready") {
		t.Errorf("the pod went to %v", node)
	}
}

func gpuSlice(node string, devices int) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: resourcev1.ResourceSliceSpec{
		Driver: "gpu.example.com", NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1},
	}}
	for i := range devices {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i)})
	}
	return slice
}

func TestDevicesAreTakenAndGivenBack(t *testing.T) {
	byClaim := func(name string) fixture.PodBuilder {
		return fixture.Pod(name).With(func(p *corev1.Pod) {
			p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &name}}
		})
	}
	byExtendedResource := func(name string) fixture.PodBuilder { return fixture.Pod(name).Request("example.com/gpu", "1") }

	for name, pod := range map[string]func(string) fixture.PodBuilder{"claims": byClaim, "extended resources": byExtendedResource} {
		t.Run(name, func(t *testing.T) {
			cluster := clusterOf(fixture.Node("n", "4", "16Gi"))
			cluster.ResourceSlices = []*resourcev1.ResourceSlice{gpuSlice("n", 2)}
			cluster.DeviceClasses = []*resourcev1.DeviceClass{{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")}}}
			for i := range 6 {
				cluster.ResourceClaims = append(cluster.ResourceClaims, &resourcev1.ResourceClaim{
					ObjectMeta: fixture.Meta("ResourceClaim", fmt.Sprint("p", i)),
					Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{
						Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1},
					}}}},
				})
			}
			sim := newSimulator(t, cluster)
			if got := countPlaced(sim, 6, pod); got != 2 {
				t.Errorf("%d pods share two devices", got)
			}
			sim.RemoveNode(sim.Node("n"))
			sim.AddNode(simulator.Machine{Node: fixture.Node("m", "4", "16Gi").Node, ResourceSlices: []*resourcev1.ResourceSlice{gpuSlice("m", 3)}})
			if got := countPlaced(sim, 6, pod); got != 3 {
				t.Errorf("%d pods moved to the node with three devices", got)
			}
		})
	}
}

const profileHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func TestAProfileChangesWhatFits(t *testing.T) {
	tests := map[string]struct {
		profile       string
		pod           func(fixture.PodBuilder) fixture.PodBuilder
		before, after int
	}{
		"a plugin switched off": {
			profile: "[{plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}}]",
			pod:     func(b fixture.PodBuilder) fixture.PodBuilder { return b.Requests("2", "1Gi") }, before: 2, after: 5,
		},
		"affinity switched off": {
			profile: "[{plugins: {multiPoint: {disabled: [{name: InterPodAffinity}]}}}]",
			pod:     func(b fixture.PodBuilder) fixture.PodBuilder { return b.Avoid(corev1.LabelHostname, "web") }, before: 1, after: 5,
		},
		"an ignored resource": {
			profile: "[{pluginConfig: [{name: NodeResourcesFit, args: {ignoredResourceGroups: [example.com]}}]}]",
			pod:     func(b fixture.PodBuilder) fixture.PodBuilder { return b.Request("example.com/licence", "1") }, before: 0, after: 5,
		},
		"a hard default spread": {
			profile: `[{pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List,
  defaultConstraints: [{maxSkew: 2, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule}]}}]}]`,
			pod: func(b fixture.PodBuilder) fixture.PodBuilder { return b }, before: 5, after: 2,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			profile, err := simulator.LoadProfile([]byte(profileHeader + "profiles: " + test.profile))
			if err != nil {
				t.Fatal(err)
			}
			cluster := clusterOf(fixture.Node("n", "4", "16Gi"), fixture.Node("tainted", "4", "16Gi").Taint("keep", "out"))
			cluster.Services = []*corev1.Service{{ObjectMeta: fixture.Meta("Service", "web"), Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}}}
			changed, err := simulator.New(cluster, profile)
			if err != nil {
				t.Fatal(err)
			}
			defer changed.Close()
			pod := func(name string) fixture.PodBuilder { return test.pod(fixture.Pod(name).Label("app", "web")) }
			if before, after := countPlaced(newSimulator(t, cluster), 5, pod), countPlaced(changed, 5, pod); before != test.before || after != test.after {
				t.Errorf("placed %d by default and %d with the profile, want %d and %d", before, after, test.before, test.after)
			}
		})
	}
}

func TestEachPodIsUnderItsOwnProfile(t *testing.T) {
	const (
		lax    = "plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}"
		pinned = "pluginConfig: [{name: NodeAffinity, args: {addedAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
			"{nodeSelectorTerms: [{matchExpressions: [{key: batch, operator: Exists}]}]}}}}]"
	)
	for profiles, want := range map[string]map[string]int{
		"[{schedulerName: a, " + lax + "}]":                                                     {"a": 5, "": 5, "other": 5},
		"[{schedulerName: a, " + lax + "}, {schedulerName: b, " + pinned + "}]":                 {"a": 5, "b": 0, "": 2, "other": 2},
		"[{schedulerName: a}, {schedulerName: default-scheduler, " + pinned + "}]":              {"a": 2, "default-scheduler": 0, "": 0, "other": 0},
		"[{schedulerName: default-scheduler, " + lax + "}, {schedulerName: a, " + pinned + "}]": {"a": 0, "default-scheduler": 5},
	} {
		profile, err := simulator.LoadProfile([]byte(profileHeader + "profiles: " + profiles))
		if err != nil {
			t.Fatal(err)
		}
		sim, err := simulator.New(clusterOf(fixture.Node("n", "4", "16Gi")), profile)
		if err != nil {
			t.Fatal(err)
		}
		// One simulation serves all, so a verdict that is kept for one profile must not answer for another.
		for scheduler, count := range want {
			sim.Try(func() bool {
				placed := countPlaced(sim, 5, func(name string) fixture.PodBuilder {
					pod := fixture.Pod(name).Requests("2", "1Gi")
					pod.Spec.SchedulerName = scheduler
					return pod
				})
				if placed != count {
					t.Errorf("%s: placed %d pods of %q, want %d", profiles, placed, scheduler, count)
				}
				return false
			})
		}
		sim.Close()
	}
}

func TestABadProfileNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"kind: Pod\napiVersion: v1":                                                    "decoding",
		profileHeader + "profile: []":                                                  `unknown field "profile"`,
		profileHeader + "profiles: [{schedulerName: a}, {schedulerName: a}]":           "Duplicate",
		profileHeader + "profiles: [{plugins: {filter: {enabled: [{name: Custom}]}}}]": `"Custom" does not exist`,
		profileHeader + "extenders: [{urlPrefix: 'http://127.0.0.1:1'}]":               "extenders",
	} {
		if _, err := simulator.LoadProfile([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestFormatAmount(t *testing.T) {
	for text, name := range map[string]corev1.ResourceName{"6": "cpu", "3720m": "cpu", "14Gi": "memory", "1536Mi": "memory", "512": "memory", "2": "nvidia.com/gpu"} {
		quantity := resource.MustParse(text)
		amount := quantity.Value()
		if name == corev1.ResourceCPU {
			amount = quantity.MilliValue()
		}
		if got := simulator.FormatAmount(name, amount); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
}

func TestAClosedSimulationLeavesNothingToTheNext(t *testing.T) {
	node, class := fixture.Node("n", "4", "16Gi"), fixture.StorageClass("standard").Default()
	pod := func(name string) fixture.PodBuilder {
		pod := fixture.Pod(name)
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		return pod
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: fixture.Meta("PersistentVolumeClaim", "data"), Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: &class.Name}}
	for round := range 6 {
		cluster, hasClaim := clusterOf(node, class), round%2 == 0
		if hasClaim {
			cluster.PersistentVolumeClaims = append(cluster.PersistentVolumeClaims, claim)
		}
		sim := newSimulator(t, cluster)
		if fits := sim.Fits(pod("p").Obj(), sim.Node("n")); fits != hasClaim {
			t.Errorf("round %d: with a claim %t, the pod fits %t", round, hasClaim, fits)
		}
		sim.Close()
	}
}

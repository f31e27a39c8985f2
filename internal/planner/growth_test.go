package planner

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

const gpuResource = "nvidia.com/gpu"

func zonalGroups(cpu string, zones ...string) fixture.Part {
	return fixture.Times(len(zones), func(i int) fixture.Part { return fixture.Group(zones[i], cpu, "16Gi").Zone(zones[i]) })
}

func following(key, app string) func(fixture.PodBuilder) fixture.PodBuilder {
	return func(b fixture.PodBuilder) fixture.PodBuilder {
		if b.Spec.Affinity == nil {
			b.Spec.Affinity = &corev1.Affinity{}
		}
		b.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		}}
		return b
	}
}

func onHostPort(b fixture.PodBuilder) fixture.PodBuilder {
	b.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	return b
}

func wantingGPU(b fixture.PodBuilder) fixture.PodBuilder { return b.Request(gpuResource, "1") }

func TestGrowthOrdersTheNodesThatThePodsNeed(t *testing.T) {
	type parts = []fixture.Part
	tests := map[string]struct {
		parts    parts
		want     additions
		unplaced int
	}{
		"room on a present node comes first": {
			parts: parts{fixture.Group("a", "4", "16Gi"), fixture.Node("n", "4", "16Gi"), waiting(4, "web", "1", "1Gi")},
		},
		"free room split over two nodes is no room": {
			parts: parts{fixture.Group("a", "4", "16Gi"), fixture.Node("m", "1", "16Gi"), fixture.Node("n", "1", "16Gi"), waiting(1, "web", "1500m", "1Gi")},
			want:  additions{"a": 1},
		},
		"DaemonSets take their share": {
			parts: parts{fixture.Group("a", "3500m", "16Gi"), fixture.DaemonSet("agent", fixture.Template("500m", "1Gi")), waiting(20, "web", "700m", "1Gi")},
			want:  additions{"a": 5},
		},
		"the pod limit binds": {
			parts: parts{fixture.Group("a", "4", "16Gi").Has(corev1.ResourcePods, "29"), waiting(60, "web", "10m", "10Mi")},
			want:  additions{"a": 3},
		},
		"the cheaper group wins": {
			parts: parts{fixture.Group("dear", "4", "16Gi").Price(0.3), fixture.Group("fair", "4", "16Gi").Price(0.2), waiting(8, "web", "1", "1Gi")},
			want:  additions{"fair": 2},
		},
		"the next group takes over at the maximum": {
			parts: parts{fixture.Group("dear", "4", "16Gi").Price(0.3), fixture.Group("fair", "4", "16Gi").Price(0.2).Size(0, 2), waiting(12, "web", "1", "1Gi")},
			want:  additions{"fair": 2, "dear": 1},
		},
		"a small node takes the remainder": {
			parts: parts{fixture.Group("large", "8", "32Gi").Price(0.38), fixture.Group("small", "2", "8Gi").Price(0.1), waiting(17, "web", "1", "1Gi")},
			want:  additions{"large": 2, "small": 1},
		},
		"one large node beats three small ones with waste": {
			parts: parts{fixture.Group("large", "5", "32Gi").Price(0.26), fixture.Group("small", "2", "8Gi").Price(0.1), waiting(5, "web", "1", "1Gi")},
			want:  additions{"large": 1},
		},
		"CPU-heavy pods pair with memory-heavy ones": {
			parts: parts{fixture.Group("a", "4", "16Gi"), waiting(10, "crunch", "3", "2Gi"), waiting(10, "cache", "1", "14Gi")},
			want:  additions{"a": 10},
		},
		"pods that need the limited group get it": {
			parts: parts{
				fixture.Group("ssd", "4", "16Gi").Price(0.1).Size(0, 2).Label("disk", "ssd"), fixture.Group("plain", "4", "16Gi").Price(0.2),
				waiting(2, "any", "4", "8Gi"), waiting(4, "picky", "2", "1Gi", selecting("disk", "ssd")),
			},
			want: additions{"ssd": 2, "plain": 2},
		},
		"GPU pods wake the GPU group and other pods do not": {
			parts: parts{
				fixture.Group("cpu", "4", "16Gi"), fixture.Group("gpu", "4", "16Gi").Has(gpuResource, "1"),
				waiting(3, "train", "3", "1Gi", wantingGPU), waiting(4, "web", "2", "1Gi"),
			},
			want: additions{"gpu": 3, "cpu": 2},
		},
		"zone spread grows both zones at once": {
			parts: parts{zonalGroups("2", "a", "b"), waiting(40, "web", "1", "1Gi", spreading(byZone))},
			want:  additions{"a": 10, "b": 10},
		},
		"zone spread uses the room it unlocks": {
			parts: parts{
				zonalGroups("2", "a", "b"), fixture.Node("roomy", "64", "64Gi").Zone("a"), fixture.Node("full", "0", "1Gi").Zone("b"),
				waiting(20, "web", "1", "1Gi", spreading(byZone)),
			},
			want: additions{"b": 5},
		},
		"a zone that cannot grow holds the spread back": {
			parts:    parts{zonalGroups("2", "a"), fixture.Node("full", "0", "1Gi").Zone("b"), waiting(10, "web", "1", "1Gi", spreading(byZone))},
			want:     additions{"a": 1},
			unplaced: 9,
		},
		"host anti-affinity takes a node each": {
			parts: parts{fixture.Group("a", "4", "16Gi"), waiting(21, "web", "100m", "1Gi", avoiding(byHost))},
			want:  additions{"a": 21},
		},
		"zone anti-affinity takes a zone each": {
			parts:    parts{zonalGroups("4", "a", "b", "c"), waiting(21, "web", "100m", "1Gi", avoiding(byZone))},
			want:     additions{"a": 1, "b": 1, "c": 1},
			unplaced: 18,
		},
		"host spread needs no node each when no host is empty": {
			parts: parts{fixture.Group("a", "4", "16Gi"), waiting(8, "web", "500m", "1Gi", spreading(byHost)), waiting(12, "batch", "1", "1Gi")},
			want:  additions{"a": 4},
		},
		"host spread beside a host that stays empty": {
			parts: parts{fixture.Group("a", "4", "16Gi"), fixture.Node("full", "0", "1Gi"), waiting(5, "web", "500m", "1Gi", spreading(byHost))},
			want:  additions{"a": 5},
		},
		"two workloads on one host port": {
			parts: parts{fixture.Group("a", "4", "16Gi"), waiting(2, "edge", "100m", "1Gi", onHostPort), waiting(3, "proxy", "200m", "1Gi", onHostPort)},
			want:  additions{"a": 5},
		},
		"a pod follows another into its zone": {
			parts: parts{zonalGroups("2", "a", "b"), waiting(1, "db", "2", "1Gi", selecting(byZone, "b")), waiting(4, "web", "1", "1Gi", following(byZone, "db"))},
			want:  additions{"b": 3},
		},
		"a pod follows another onto a host large enough for both": {
			parts: parts{
				fixture.Group("small", "1", "4Gi").Price(0.05), fixture.Group("large", "4", "16Gi").Price(0.2),
				waiting(3, "cache", "1", "1Gi", avoiding(byHost)), waiting(3, "web", "2", "1Gi", avoiding(byHost), following(byHost, "cache")),
			},
			want: additions{"large": 3},
		},
		"a hopeless class starves no other": {
			parts:    parts{fixture.Group("a", "4", "16Gi"), waiting(500, "giant", "64", "1Gi"), waiting(4, "web", "1", "1Gi")},
			want:     additions{"a": 1},
			unplaced: 500,
		},
		"nodes on their way are not bought twice": {
			parts: parts{fixture.Group("a", "4", "16Gi").Target(2), waiting(12, "web", "1", "1Gi")},
			want:  additions{"a": 1},
		},
		"attach limits hold from zero": {
			parts: parts{
				fixture.Group("a", "4", "16Gi").Attach(25), fixture.StorageClass("disk"),
				fixture.StatefulSet("db", 100, fixture.Template("10m", "10Mi")).Volume("data", "disk"),
			},
			want: additions{"a": 4},
		},
		"ephemeral volumes count against the limit": {
			parts: parts{
				fixture.Group("a", "4", "16Gi").Attach(5), fixture.StorageClass("disk"),
				fixture.Deployment("web", 6, fixture.Template("10m", "10Mi").Ephemeral("one", "disk").Ephemeral("two", "disk")),
			},
			want: additions{"a": 3},
		},
		"a shared volume takes one slot": {
			parts: parts{
				fixture.Group("a", "4", "16Gi").Attach(1), fixture.Claim("files", "disk").BoundIn(""),
				fixture.Deployment("web", 8, fixture.Template("1", "1Gi").Mount("files")),
			},
			want: additions{"a": 2},
		},
		"a full attach limit on a roomy node": {
			parts: parts{
				fixture.Group("a", "4", "16Gi").Attach(25), fixture.Node("n", "64", "64Gi"), fixture.CSINode("n", 25),
				fixture.Times(26, func(i int) fixture.Part { return fixture.Claim(fmt.Sprint("v", i), "disk").BoundIn("") }),
				fixture.Times(25, func(i int) fixture.Part { return fixture.Pod(fmt.Sprint("p", i)).Mount(fmt.Sprint("v", i)).On("n") }),
				fixture.Pod("one-more").Mount("v25"),
			},
			want: additions{"a": 1},
		},
		"pods pinned by their volumes also spread": {
			parts: parts{
				zonalGroups("2", "a", "b", "c"),
				fixture.Times(60, func(i int) fixture.Part { return fixture.Claim(fmt.Sprint("v", i), "disk").BoundIn("abc"[i%3 : i%3+1]) }),
				fixture.Times(60, func(i int) fixture.Part {
					return fixture.Pod(fmt.Sprint("db", i)).Requests("1", "1Gi").Label("app", "db").Spread(byZone, "db").Mount(fmt.Sprint("v", i))
				}),
			},
			want: additions{"a": 10, "b": 10, "c": 10},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			wantGrowth(t, firstPlan(fixture.State(test.parts...)), test.want, test.unplaced)
		})
	}
}

func TestEachGroupGivesItsOwnReasons(t *testing.T) {
	p := firstPlan(fixture.State(
		fixture.Group("full", "8", "16Gi").Size(0, 0).Label("disk", "ssd"),
		fixture.Group("small", "3720m", "16Gi").Label("disk", "ssd"),
		fixture.Group("tainted", "8", "16Gi").Taint("dedicated", "web"),
		waiting(1, "trainer", "6", "1Gi", selecting("disk", "ssd")),
	))
	wantGrowth(t, p, nil, 1)
	wantRefusal(t, p, "full", plan.CheckMaxSize, "maximum of 0 nodes")
	wantRefusal(t, p, "small", "NodeResourcesFit", "needs 6 cpu; a new node has 3720m free")
	wantRefusal(t, p, "tainted", "TaintToleration", "dedicated=web:NoSchedule")
	wantRefusal(t, p, "tainted", "NodeAffinity", "needs disk=ssd; a new node has no disk label")
	wantAdvice(t, p.Findings, plan.MaxSizeTooSmall, "1 more pod would fit")
}

func TestUnknownDiskIsNotCalledTooSmall(t *testing.T) {
	p := firstPlan(fixture.State(
		fixture.Group("known", "4", "16Gi").Has(corev1.ResourceEphemeralStorage, "100Gi"), fixture.Group("unknown", "4", "16Gi"),
		fixture.Pod("scratch").Request(corev1.ResourceEphemeralStorage, "200Gi"),
	))
	wantRefusal(t, p, "known", "NodeResourcesFit", "needs 200Gi ephemeral-storage; a new node has 100Gi free")
	wantRefusal(t, p, "unknown", "NodeResourcesFit", "is unknown")
}

func TestUnknownAttachLimitIsAFinding(t *testing.T) {
	p := firstPlan(fixture.State(
		fixture.Group("a", "4", "16Gi"), fixture.StorageClass("disk"),
		fixture.StatefulSet("db", 3, fixture.Template("10m", "10Mi")).Volume("data", "disk"),
	))
	wantGrowth(t, p, additions{"a": 1}, 0)
	wantAdvice(t, p.Findings, plan.UnknownAttachLimit, fixture.Driver)
}

func TestNoNodeIsBoughtForAPodPinnedToAnother(t *testing.T) {
	p := firstPlan(fixture.State(
		fixture.Group("a", "4", "16Gi"), fixture.Node("n", "4", "16Gi"), fixture.Pod("hog").Requests("4", "1Gi").On("n"),
		fixture.Pod("agent-n").Requests("500m", "1Gi").OwnedBy("DaemonSet", "agent").With(func(pod *corev1.Pod) {
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
					{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{"n"}},
				}}},
			}}}
		}),
	))
	wantGrowth(t, p, nil, 1)
	wantRefusal(t, p, "", plan.CheckPinnedToNode, "move default/hog off the node")
}

func TestADaemonSetAboutToBeAppliedTakesRoomOnPresentNodes(t *testing.T) {
	p := firstPlan(fixture.State(
		fixture.Group("a", "4", "16Gi"), fixture.Node("free", "4", "16Gi"), fixture.Node("full", "4", "16Gi"),
		fixture.Pod("hog").Requests("4", "1Gi").On("full"), waiting(4, "web", "1", "1Gi"), fixture.DaemonSet("agent", fixture.Template("1", "1Gi")),
		fixture.Edit(func(s *cluster.State) { s.DaemonSets[0].CreationTimestamp.Reset() }),
	))
	wantGrowth(t, p, additions{"a": 1}, 1)
	wantRefusal(t, p, "", plan.CheckPinnedToNode, "move default/hog off the node")
}

func TestOnlyFutureClaimsOfAnImmediateClassBuyNodes(t *testing.T) {
	class := fixture.StorageClass("nfs")
	class.VolumeBindingMode = nil
	p := firstPlan(fixture.State(
		fixture.Group("a", "4", "16Gi").Attach(25), class, fixture.StatefulSet("db", 8, fixture.Template("1", "1Gi")).Volume("data", "nfs"),
		fixture.Claim("stuck", "nfs"), fixture.Pod("waiting").Requests("1", "1Gi").Mount("stuck"),
	))
	wantGrowth(t, p, additions{"a": 2}, 1)
	wantRefusal(t, p, "a", "VolumeBinding", "binds without waiting for a node")
}

func TestRecommendationLargerThanAnyNode(t *testing.T) {
	parts := []fixture.Part{
		fixture.Group("small", "4", "7Gi"), fixture.DaemonSet("agent", fixture.Template("100m", "1Gi")),
		fixture.Deployment("web", 1, fixture.Template("1", "1Gi")), fixture.VPA("Deployment", "web", "1", "9Gi"),
	}
	p := firstPlan(fixture.State(parts...))
	wantGrowth(t, p, nil, 1)
	wantAdvice(t, p.Findings, plan.VPAExceedsNodes, "the largest that fits, on small, has 6Gi memory")

	wantGrowth(t, firstPlan(fixture.State(append(parts, fixture.Group("large", "4", "16Gi"))...)), additions{"large": 1}, 0)
}

func TestPodsAboutToBeRecreatedLargerGetRoom(t *testing.T) {
	p := firstPlan(fixture.State(
		fixture.Group("a", "4", "16Gi").Target(1), fixture.Node("n", "4", "16Gi").In("a"),
		fixture.Deployment("web", 6, fixture.Template("500m", "1Gi")).PodsOn("n", "n", "n", "n", "n", "n"),
		fixture.VPA("Deployment", "web", "2", "1Gi").Lower("1500m", "1Gi"),
	))
	wantGrowth(t, p, additions{"a": 2}, 0)
}

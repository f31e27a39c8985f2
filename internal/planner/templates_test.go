package planner_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

const nvidia = "nvidia.com/gpu"

func generalGroup() fixture.GroupBuilder { return fixture.Group("g", "4", "16Gi") }

func oneGPU(b fixture.PodBuilder) fixture.PodBuilder {
	return b.Requests("100m", "").Request(nvidia, "1")
}

func withVolume(b fixture.PodBuilder) fixture.PodBuilder {
	return b.Requests("10m", "").Ephemeral("data", "disk")
}

func volumesInUse(node string, n int) fixture.Part {
	return fixture.Edit(func(s *cluster.State) {
		for i := range n {
			name := fmt.Sprint("user-", i)
			fixture.Pod(name).On(node).Mount(name).AddTo(s)
			fixture.Claim(name, "disk").BoundIn("").AddTo(s)
		}
	})
}

func TestTemplatesAndArrivalsDecideTheOrder(t *testing.T) {
	type parts = []fixture.Part
	disk := func(size string) fixture.Part { return fixture.Pod("p").Request(corev1.ResourceEphemeralStorage, size) }
	dedicated := fixture.Group("gpu", "4", "16Gi").Label("team", "ml").Taint("dedicated", "ml")
	gpus := fixture.Group("gpu", "4", "16Gi").Has(nvidia, "1").Price(1)
	class := fixture.StorageClass("disk")
	oneTainted := func(odd int) fixture.Part {
		return fixture.Times(3, func(i int) fixture.Part {
			return fixture.Edit(func(s *cluster.State) {
				node := fourCores(fmt.Sprint("n", i), "g")
				if i == odd {
					node.Taint("debug", "yes")
				}
				node.AddTo(s)
				filler(node.Name).AddTo(s)
			})
		})
	}
	eightFull := fixture.Times(16, func(i int) fixture.Part {
		if i < 8 {
			return fourCores(fmt.Sprint("n", i), "g")
		}
		return filler(fmt.Sprint("n", i-8))
	})
	for _, tc := range []struct {
		name    string
		want    orders
		refusal string
		finding plan.FindingCode
		parts   parts
	}{
		{name: "scratch disk fits", want: orders{"g": 1}, parts: parts{generalGroup().Has("ephemeral-storage", "89Gi"), disk("10Gi")}},
		{name: "scratch disk is too small", refusal: "200Gi", parts: parts{generalGroup().Has("ephemeral-storage", "89Gi"), disk("200Gi")}},
		{name: "scratch disk is unknown", refusal: "unknown", parts: parts{generalGroup(), disk("10Gi")}},
		{name: "an empty group's labels", want: orders{"gpu": 1}, parts: parts{generalGroup(), dedicated, fixture.Pod("p").Select("team", "ml").Tolerate("dedicated")}},
		{name: "an empty group's taint", refusal: "dedicated", parts: parts{generalGroup(), dedicated, fixture.Pod("p").Select("team", "ml")}},
		{name: "GPUs from zero", want: orders{"gpu": 3}, parts: parts{generalGroup().Price(0.2), gpus, pendingPods(3, oneGPU)}},
		{name: "no GPU node for cpu", want: orders{"g": 1}, parts: parts{generalGroup().Price(0.2), gpus, pendingPods(3, asking("1", ""))}},
		{name: "the first node is tainted by hand", want: orders{"g": 1}, parts: parts{generalGroup(), oneTainted(0), pendingPods(1, asking("1", ""))}},
		{name: "the last node is tainted by hand", want: orders{"g": 1}, parts: parts{generalGroup(), oneTainted(2), pendingPods(1, asking("1", ""))}},
		{name: "reservations", want: orders{"large": 1}, parts: parts{fixture.Group("small", "2", "7Gi"), fixture.Group("large", "4", "14Gi"), pendingPods(1, asking("1", "7680Mi"))}},
		{name: "the pod limit", want: orders{"g": 3}, parts: parts{generalGroup().Has("pods", "29"), pendingPods(60, asking("1m", ""))}},
		{name: "a real node is smaller than declared", want: orders{"large": 1}, finding: "TemplateMismatch", parts: parts{
			fixture.Group("g", "4", "9500Mi"), fixture.Group("large", "8", "32Gi"), fixture.Node("n", "4", "8949215232").In("g"), pendingPods(1, asking("1", "9037933121")),
		}},
		{name: "the attach limit is reached", want: orders{"g": 1}, parts: parts{
			generalGroup(), class, fourCores("n", "g"), fixture.CSINode("n", 25), volumesInUse("n", 25), pendingPods(1, withVolume),
		}},
		{name: "the same with no CSINode in the input", want: orders{"g": 1}, parts: parts{generalGroup().Attach(25), class, fourCores("n", "g"), volumesInUse("n", 25), pendingPods(1, withVolume)}},
		{name: "attach limits from zero", want: orders{"g": 4}, finding: "AttachLimitUnguarded", parts: parts{generalGroup().Attach(25), class, pendingPods(100, withVolume)}},
		{name: "a driver that registers late", want: orders{"g": 3}, parts: parts{
			generalGroup().Attach(25), class, fourCores("n", "g").Age(time.Minute), pendingPods(100, withVolume),
			fixture.Edit(func(s *cluster.State) { s.CSINodes = []*storagev1.CSINode{csi.NewNode("n", nil)} }),
		}},
		{name: "a DaemonSet under a VPA", want: orders{"g": 2}, parts: parts{
			generalGroup(), fixture.DaemonSet("agent", fixture.Template("100m", "")), fixture.VPA("DaemonSet", "agent", "1", "100Mi"), pendingPods(4, asking("950m", "")),
		}},
		{name: "a GPU that is not advertised yet", parts: parts{generalGroup().Has(nvidia, "1"), fourCores("n", "g").Age(30 * time.Second), pendingPods(1, oneGPU)}},
		{name: "a GPU past its deadline", want: orders{"g": 1}, finding: "NodeNeverStarted", parts: parts{generalGroup().Has(nvidia, "1"), fourCores("n", "g"), pendingPods(1, oneGPU)}},
		{name: "lost spot nodes are being replaced", parts: parts{generalGroup().Target(10), eightFull, pendingPods(8, asking("1", ""))}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := newLoops(t).decide(tc.parts...)
			expect(t, "orders", ordersIn(p), tc.want)
			if refused := refusedFor(p, tc.refusal); refused != (tc.refusal != "") {
				t.Errorf("unplaced: %+v, want a reason with %q", p.Unplaced, tc.refusal)
			}
			if tc.finding != "" && !hasFinding(p, tc.finding) {
				t.Errorf("no %s among %+v", tc.finding, p.Findings)
			}
		})
	}
}

func TestVolumeWakesAGroupInItsDriversZone(t *testing.T) {
	const ebs = "ebs.csi.aws.com"
	spanning := generalGroup().With(func(o *nodegroups.Observation) {
		o.Template.AttachLimits = csi.Limits{ebs: 25}
		o.Template.Zones = []cloudprovider.Zone{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	})
	asEBS := fixture.Edit(func(s *cluster.State) {
		volume := &s.PersistentVolumes[0].Spec
		volume.CSI.Driver, volume.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Key = ebs, "topology."+ebs+"/zone"
	})
	p := newLoops(t).decide(spanning, fixture.Claim("data", "").BoundIn("c"), asEBS, fixture.Pod("db").Mount("data"))
	expect(t, "orders", ordersIn(p), orders{"g": 1})
	expect(t, "flagged as uncertain", hasFinding(p, plan.ZoneNotGuaranteed), true)
}

func TestDevicesLearnedFromMembersServeTheGroupAtZero(t *testing.T) {
	claims := func(b fixture.PodBuilder) fixture.PodBuilder {
		return b.With(func(p *corev1.Pod) {
			p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("one")}}
		})
	}
	classes := fixture.Edit(func(s *cluster.State) {
		s.DeviceClasses = []*resourcev1.DeviceClass{{ObjectMeta: fixture.ClusterMeta("DeviceClass", "gpu")}}
		one := &resourcev1.ResourceClaimTemplate{ObjectMeta: fixture.Meta("ResourceClaimTemplate", "one")}
		one.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{
			DeviceClassName: "gpu", AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1,
		}}}
		s.ResourceClaimTemplates = []*resourcev1.ResourceClaimTemplate{one}
	})
	threeDevices := fixture.Edit(func(s *cluster.State) {
		s.ResourceSlices = []*resourcev1.ResourceSlice{{ObjectMeta: fixture.ClusterMeta("ResourceSlice", "n"), Spec: resourcev1.ResourceSliceSpec{
			Driver: "gpu.example.com", NodeName: new("n"), Pool: resourcev1.ResourcePool{Name: "n", ResourceSliceCount: 1},
			Devices: []resourcev1.Device{{Name: "a"}, {Name: "b"}, {Name: "c"}},
		}}}
	})
	for name, tc := range map[string]struct {
		daemon fixture.PodBuilder
		want   int
	}{
		"three devices a node":        {fixture.Template("", ""), 2},
		"one is taken by a DaemonSet": {claims(fixture.Template("", "")), 3},
	} {
		l := newLoops(t)
		l.decide(generalGroup(), fourCores("n", "g"), threeDevices, classes)
		expect(t, name, ordersIn(l.decide(generalGroup(), classes, fixture.DaemonSet("agent", tc.daemon), pendingPods(6, claims))), orders{"g": tc.want})
	}
}

func TestWrongTemplateWastesOneLaunch(t *testing.T) {
	for name, differs := range map[string]func(fixture.NodeBuilder) fixture.NodeBuilder{
		"less memory":     func(n fixture.NodeBuilder) fixture.NodeBuilder { return n.Label("tier", "web").Has("memory", "14Gi") },
		"an extra taint":  func(n fixture.NodeBuilder) fixture.NodeBuilder { return n.Label("tier", "web").Taint("surprise", "") },
		"a missing label": func(n fixture.NodeBuilder) fixture.NodeBuilder { return n },
	} {
		t.Run(name, func(t *testing.T) {
			l, total := newLoops(t), orders{}
			for minute := range 40 {
				parts := []fixture.Part{
					generalGroup().Label("tier", "web").Price(1), fixture.Group("dear", "8", "32Gi").Label("tier", "web").Price(5).Target(total["dear"]).
						With(func(o *nodegroups.Observation) {
							o.Options.MaxNodeProvisionTime = &metav1.Duration{Duration: time.Hour}
						}),
					fixture.Pod("p").Requests("1", "15Gi").Select("tier", "web"),
				}
				if minute >= 1 && minute < 15 { // Then the useless node is scaled down.
					parts = append(parts, differs(fourCores("n", "g").Age(-time.Minute)))
				}
				for group, n := range ordersIn(l.at(time.Duration(minute) * time.Minute).decide(parts...)) {
					total[group] += n
				}
			}
			expect(t, "all orders", total, orders{"g": 1, "dear": 1})
		})
	}
}

func TestNodeThatIsNotComingIsGivenUp(t *testing.T) {
	l := newLoops(t)
	parts := []fixture.Part{generalGroup().Target(1).Price(1), fixture.Group("other", "4", "16Gi").Price(2), pendingPods(1, asking("1", ""))}
	l.decide(parts...)
	p := l.at(14 * time.Minute).decide(parts...)
	expect(t, "orders while it may come", ordersIn(p), nil)
	expect(t, "its age and deadline", []time.Time{p.NodeGroups[0].Arriving[0].Since, p.NodeGroups[0].Arriving[0].Deadline}, []time.Time{fixture.Now(), fixture.Now().Add(15 * time.Minute)})
	p = l.at(15 * time.Minute).decide(parts...)
	expect(t, "orders afterwards", ordersIn(p), orders{"other": 1})
	expect(t, "repair", p.Repairs[0].Action, plan.RepairDecreaseTarget)
}

func TestSoldOutGroupsDoNotTakeTurns(t *testing.T) {
	// At six minutes a failure, the first group's backoff is over before the third has failed.
	for _, timeToFail := range []time.Duration{10 * time.Second, 6 * time.Minute} {
		l, tried := newLoops(t), []string{}
		for round := range 4 {
			parts := []fixture.Part{pendingPods(2, asking("4", ""))}
			for i, id := range []string{"spot-a", "spot-b", "spot-c", "on-demand"} {
				group := fixture.Group(id, "4", "16Gi").Price(float64(1 + i))
				if group.InstancesListed = true; round > 0 && id == tried[round-1] {
					group.Target(2).Instances = []cloudprovider.Instance{{ID: "placeholder", Error: &cloudprovider.LaunchError{Code: "NoCapacity", OutOfResources: true}}}
				}
				parts = append(parts, group)
			}
			p := l.at(time.Duration(round) * timeToFail).decide(parts...)
			if len(p.ScaleUps) != 1 || p.ScaleUps[0].Add != 2 {
				t.Fatalf("after %v: %+v, want one order of 2", tried, p.ScaleUps)
			}
			tried = append(tried, p.ScaleUps[0].NodeGroup)
		}
		expect(t, "groups tried", tried, []string{"spot-a", "spot-b", "spot-c", "on-demand"})
	}
}

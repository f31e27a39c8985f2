package nodegroups_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func csiDriver(spec storagev1.CSIDriverSpec) fixture.Part {
	return fixture.Edit(func(s *cluster.State) {
		fixture.Insert(&s.CSIDrivers, &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: fixture.Driver}, Spec: spec})
	})
}

func csiNode(name string, drivers ...csi.NodeDriver) fixture.Part {
	return fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.CSINodes, csi.NewNode(name, drivers)) })
}

func TestAttachLimit(t *testing.T) {
	const machineType = corev1.LabelInstanceTypeStable
	falling := csiDriver(storagev1.CSIDriverSpec{NodeAllocatableUpdatePeriodSeconds: new(int64(10))})
	stranger := fixture.Node("x", "4", "16Gi").Label(machineType, "m5.large")
	for _, tc := range []struct {
		name  string
		limit int32
		known bool
		parts parts
	}{
		{"declared", 25, true, parts{group().Attach(25)}},
		{"learned", 20, true, parts{group(), member("a"), fixture.CSINode("a", 20)}},
		{"a young node lowers the declaration", 20, true, parts{group().Attach(25), member("a").Age(time.Minute), fixture.CSINode("a", 20)}},
		{"a young node never raises it", 19, true, parts{group().Attach(19), member("a").Age(time.Minute), fixture.CSINode("a", 26)}},
		{"a settled node does", 39, true, parts{group().Attach(19), member("a"), fixture.CSINode("a", 39)}},
		{"unless the driver's limit falls", 19, true, parts{group().Attach(19), member("a"), fixture.CSINode("a", 26), falling}},
		{"from the same machine type elsewhere", 24, true, parts{group().Label(machineType, "m5.large"), stranger, fixture.CSINode("x", 24)}},
		{"assumed from other machines", 24, false, parts{group(), stranger, fixture.CSINode("x", 24)}},
		{"nothing to go by", 0, false, parts{group(), fixture.StorageClass("disk")}},
		{"a driver without a limit", math.MaxInt32, true, parts{group(), member("a"), csiNode("a", csi.NodeDriver{Name: fixture.Driver})}},
		{"a member written without a CSINode", 25, true, parts{group().Attach(25), member("a")}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			limit, known := newWorld(t).see(tc.parts...).Templates[0].AttachLimit(fixture.Driver)
			if limit != tc.limit || known != tc.known {
				t.Errorf("got %d, known %t; want %d, %t", limit, known, tc.limit, tc.known)
			}
		})
	}
}

func TestFallenLimitIsRememberedOverAFreshNode(t *testing.T) {
	w := newWorld(t)
	w.see(group(), member("busy"), fixture.CSINode("busy", 19))
	limit, _ := w.see(group(), member("fresh").Age(time.Minute), fixture.CSINode("fresh", 26)).Templates[0].AttachLimit(fixture.Driver)
	equal(t, "limit", limit, 19)
}

func TestRequiredDriverIsOnTheTemplateUnlessMembersLackIt(t *testing.T) {
	required := csiDriver(storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: new(true)})
	equal(t, "never seen", len(newWorld(t).see(group(), required).Templates[0].CSINode.Spec.Drivers), 1)
	equal(t, "seen without", len(newWorld(t).see(group().Attach(25), required, member("a"), csiNode("a")).Templates[0].CSINode.Spec.Drivers), 0)
}

func TestMemberWithoutCSINodeGetsItsGroupsLimit(t *testing.T) {
	w := newWorld(t)
	g := w.see(group().Attach(25), fixture.StorageClass("disk"), member("a").Age(0))
	equal(t, "members", len(g.Members), 1)
	equal(t, "drivers", csi.DriversOf(w.last.CSINodes[0]), []csi.NodeDriver{{Name: fixture.Driver, Limit: new(int32(25))}})
}

func TestTemplateCarriesDriversTopologyLabels(t *testing.T) {
	ebs := group().With(inZones("a", "b")).With(func(o *nodegroups.Observation) { o.Template.AttachLimits = csi.Limits{"ebs.csi.aws.com": 25} })
	equal(t, "EBS", zonesOf(newWorld(t).see(ebs), "topology.ebs.csi.aws.com/zone"), []string{"a", "b"})

	inTree := fixture.StorageClass("gp2")
	inTree.Provisioner = "kubernetes.io/aws-ebs"
	equal(t, "in-tree", zonesOf(newWorld(t).see(group().Zone("a"), inTree), "topology.ebs.csi.aws.com/zone"), []string{"a"})

	stranger := fixture.Node("x", "4", "16Gi").Zone("a").Label("example.com/site", "a").Label("example.com/node", "x")
	g := newWorld(t).see(group().Zone("b"), stranger, csiNode("x", csi.NodeDriver{Name: "d", TopologyKeys: []string{"example.com/site", "example.com/node"}}))
	labels := g.Templates[0].Stamp("n1").Node.Labels
	equal(t, "borrowed", []string{labels["example.com/site"], labels["example.com/node"]}, []string{"b", "n1"})
}

func TestWarnsWhenNothingGuardsAnAttachLimit(t *testing.T) {
	class := fixture.StorageClass("disk")
	for name, tc := range map[string]struct {
		want  bool
		parts parts
	}{
		"unguarded":         {true, parts{group().Attach(25), class}},
		"unused driver":     {false, parts{group().Attach(25)}},
		"startup taint":     {false, parts{group().Attach(25).Taint(fixture.Driver+"/agent-not-ready", ""), class}},
		"scheduler support": {false, parts{group().Attach(25), class, csiDriver(storagev1.CSIDriverSpec{PreventPodSchedulingIfMissing: new(true)})}},
	} {
		w := newWorld(t)
		w.see(tc.parts...)
		equal(t, name, w.warned(nodegroups.WarnAttachLimitUnguarded), tc.want)
	}
}

func slice(node string, n int) *resourcev1.ResourceSlice {
	s := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: node + "-gpus"}, Spec: resourcev1.ResourceSliceSpec{
		Driver: "gpu.example.com", NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1},
	}}
	for i := range n {
		s.Spec.Devices = append(s.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i)})
	}
	return s
}

func devices(node string, n int) fixture.Part {
	return fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.ResourceSlices, slice(node, n)) })
}

func claimingDaemon() *corev1.Pod {
	return daemon("monitor").With(func(p *corev1.Pod) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("one-gpu")}}
	}).Obj()
}

func claimTemplate() fixture.Part {
	return fixture.Edit(func(s *cluster.State) {
		fixture.Insert(&s.ResourceClaimTemplates, &resourcev1.ResourceClaimTemplate{ObjectMeta: fixture.Meta("ResourceClaimTemplate", "one-gpu")})
	})
}

func TestDevicesAreDeclaredThenLearnedThenRemembered(t *testing.T) {
	w := newWorld(t)
	declared := func() fixture.Part {
		return group().With(func(o *nodegroups.Observation) {
			o.Template.ResourceSlices = []*resourcev1.ResourceSlice{slice("template", 1)}
		})
	}
	count := func(g nodegroups.Group) string { return valueOf(g.Templates[0], "devices/gpu.example.com").Value }
	equal(t, "declared", count(w.see(declared())), "1")
	equal(t, "learned", count(w.see(declared(), member("a"), devices("a", 3), member("b"), devices("b", 4), member("c"), devices("c", 4))), "4")
	equal(t, "remembered", count(w.see(declared())), "4")
}

func TestRememberedDevicesAreBounded(t *testing.T) {
	w := newWorld(t)
	w.see(fixture.Times(40, func(i int) fixture.Part {
		id := fmt.Sprint("g", i)
		return fixture.Edit(func(s *cluster.State) {
			large := slice(id, 128)
			for d := range large.Spec.Devices {
				large.Spec.Devices[d].Name += strings.Repeat("x", 200)
			}
			fixture.Insert(&s.ResourceSlices, large)
			fixture.Group(id, "4", "16Gi").AddTo(s)
			fixture.Node(id, "4", "16Gi").In(id).AddTo(s)
		})
	}))
	for _, g := range w.last.Groups {
		equal(t, "slices on the template of "+g.ID, len(g.Templates[0].ResourceSlices), 1)
	}
	if data, _ := json.Marshal(w.memory); len(data) > 256<<10 {
		t.Errorf("memory takes %d bytes", len(data))
	}
}

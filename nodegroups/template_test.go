package nodegroups_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

type parts = []fixture.Part

func valueOf(t nodegroups.Template, field string) nodegroups.Value {
	for _, v := range t.Values() {
		if v.Field == field {
			return v
		}
	}
	return nodegroups.Value{}
}

func TestTemplateValues(t *testing.T) {
	mixed := func(o *nodegroups.Observation) { o.Template.Mixed = true }
	guessed := func(o *nodegroups.Observation) { o.Template.GuessedLabels = []string{corev1.LabelArchStable} }
	for _, tc := range []struct {
		name, field, value, origin string
		parts                      parts
	}{
		{"declared at zero", "allocatable/cpu", "4", "declared", parts{group()}},
		{"one node lowers the declaration", "allocatable/cpu", "3920m", "seen on 1 node", parts{group(), member("a").Has("cpu", "3920m")}},
		{"nodes raise the pod limit", "allocatable/pods", "250", "seen on 1 node", parts{group(), member("a").Has("pods", "250")}},
		{"a hand-written node's default does not", "allocatable/pods", "29", "declared",
			parts{group().Has("pods", "29"), member("a").With(func(n *corev1.Node) { n.CreationTimestamp = metav1.Time{} })}},
		{"a node that is still booting shows its size", "allocatable/cpu", "3", "seen on 1 node", parts{group(), member("a").Has("cpu", "3").Age(time.Second).UnreadyFor(0)}},
		{"one small node of three is ignored", "allocatable/cpu", "4", "seen on 3 nodes", parts{group(), member("a").Has("cpu", "1"), member("b"), member("c")}},
		{"one large node of three is ignored", "allocatable/cpu", "4", "seen on 3 nodes", parts{group(), member("a").Has("cpu", "64"), member("b"), member("c")}},
		{"the declaration breaks a tie", "allocatable/cpu", "4", "seen on 2 nodes", parts{group(), member("a").Has("cpu", "1"), member("b")}},
		{"a large node never raises a mixed group", "allocatable/cpu", "4", "declared", parts{group().With(mixed), member("a").Has("cpu", "8")}},
		{"unknown disk", "allocatable/ephemeral-storage", "unknown", "neither declared nor seen on a node", parts{group()}},
		{"disk is learned", "allocatable/ephemeral-storage", "90Gi", "seen on 1 node", parts{group(), member("a").Has("ephemeral-storage", "90Gi")}},
		{"a broken device plugin leaves the declared GPU", "allocatable/" + gpu, "1", "declared", parts{group().Has(gpu, "1"), member("a").Has(gpu, "0")}},
		{"shared GPUs are learned", "allocatable/" + gpu, "4", "seen on 1 node", parts{group().Has(gpu, "1"), member("a").Has(gpu, "4")}},
		{"one node's spare device is not", "allocatable/" + gpu, "", "", parts{group(), member("a").Has(gpu, "1"), member("b"), member("c")}},
		{"a declared label wins", "labels/tier", "web", "declared", parts{group().Label("tier", "web"), member("a").Label("tier", "db"), member("b").Label("tier", "db")}},
		{"a guessed label loses", "labels/kubernetes.io/arch", "arm64", "seen on 1 node",
			parts{group().Label(corev1.LabelArchStable, "amd64").With(guessed), member("a").Label(corev1.LabelArchStable, "arm64")}},
		{"an agreed label is learned", "labels/disk", "ssd", "seen on 2 nodes", parts{group(), member("a").Label("disk", "ssd"), member("b").Label("disk", "ssd")}},
		{"one node's label is not", "labels/disk", "", "", parts{group(), member("a").Label("disk", "ssd"), member("b")}},
		{"the operating system is assumed", "labels/kubernetes.io/os", "linux", "assumed", parts{group()}},
		{"beta labels follow", "labels/failure-domain.beta.kubernetes.io/zone", "a", "as topology.kubernetes.io/zone", parts{group().Zone("a")}},
		{"a declared taint stays while any node has it", "taints/t", "v:NoSchedule", "declared", parts{group().Taint("t", "v"), member("a"), member("b").Taint("t", "v")}},
		{"a taint on every node is learned", "taints/t", "v:NoSchedule", "seen on 2 nodes", parts{group(), member("a").Taint("t", "v"), member("b").Taint("t", "v")}},
		{"a taint on most nodes is not", "taints/t", "", "", parts{group(), member("a").Taint("t", "v"), member("b").Taint("t", "v"), member("c")}},
		{"the only node's taint does not overrule a declaration", "taints/t", "", "", parts{group(), member("a").Taint("t", "v")}},
		{"with no declaration it is learned", "taints/t", "v:NoSchedule", "seen on 1 node", parts{undeclared(), member("a").Taint("t", "v")}},
		{"a startup taint is dropped", "taints/ebs.csi.aws.com/agent-not-ready", "", "", parts{group().Taint("ebs.csi.aws.com/agent-not-ready", "")}},
		{"a status taint is dropped", "taints/status-taint.cluster-autoscaler.kubernetes.io/x", "", "",
			parts{undeclared(), member("a").Taint("status-taint.cluster-autoscaler.kubernetes.io/x", "")}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := valueOf(newWorld(t).see(tc.parts...).Templates[0], tc.field)
			equal(t, "value and origin", []string{got.Value, got.Origin}, []string{tc.value, tc.origin})
		})
	}
}

func TestOneOddNodeSpoilsNothingInAnyOrder(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		size := rapid.IntRange(3, 40).Draw(rt, "size")
		odd := rapid.IntRange(0, size-1).Draw(rt, "odd")
		declared := rapid.Bool().Draw(rt, "declared")
		build := func(spoil bool) nodegroups.Input {
			g := undeclared()
			if declared {
				g = group()
			}
			return inputOf(fixture.State(g, fixture.Times(size, func(i int) fixture.Part {
				node := member(fmt.Sprint("n", i)).Age(time.Duration(i%5+1) * time.Hour)
				if spoil && i == odd {
					return node.Has("cpu", rapid.SampledFrom([]string{"1", "96"}).Draw(rt, "cpu")).Label("odd", "yes").Taint("odd", "")
				}
				return node.Label("disk", "ssd").Has(gpu, "2")
			})))
		}
		in := build(true)
		in.Nodes = rapid.Permutation(in.Nodes).Draw(rt, "nodes")
		in.Observations[0].Members = rapid.Permutation(in.Observations[0].Members).Draw(rt, "members")
		got, _ := nodegroups.Assess(in, nodegroups.Memory{}, nodegroups.DefaultConfig())
		want, _ := nodegroups.Assess(build(false), nodegroups.Memory{}, nodegroups.DefaultConfig())
		if g, w := got.Groups[0].Templates[0].Values(), want.Groups[0].Templates[0].Values(); !slices.Equal(g, w) {
			rt.Fatalf("with the odd node: %v\nwithout: %v", g, w)
		}
	})
}

func TestGroupOfUnknownSizeIsClosed(t *testing.T) {
	w := newWorld(t)
	equal(t, "causes", causes(w.see(undeclared())), []nodegroups.ClosureCause{nodegroups.ClosedNoTemplate})
	equal(t, "warned", w.warned(nodegroups.WarnNoTemplate), true)
}

func TestUnknownDiffersFromNone(t *testing.T) {
	template := newWorld(t).see(group()).Templates[0]
	equal(t, "knows disk, cpu, GPU", []bool{template.Knows("ephemeral-storage"), template.Knows("cpu"), template.Knows(gpu)}, []bool{false, true, true})
}

func TestWhatWasLearnedOutlivesTheNodes(t *testing.T) {
	w := newWorld(t)
	w.config.TemplateExpiry = 24 * time.Hour
	w.see(group(), member("a").Has("cpu", "3"))
	equal(t, "warned", w.warned(nodegroups.WarnTemplateMismatch), true)
	equal(t, "at zero", valueOf(w.at(time.Hour).see(group()).Templates[0], "allocatable/cpu"), nodegroups.Value{Field: "allocatable/cpu", Value: "3", Origin: "remembered from 1 node"})
	w.at(2 * time.Hour).see()
	equal(t, "after a reply without the group", amount(w.at(3 * time.Hour).see(group()).Templates[0], "cpu"), "3")
	equal(t, "after expiry", amount(w.at(26 * time.Hour).see(group()).Templates[0], "cpu"), "4")
}

func TestLastNodeOfAShrinkingGroupDoesNotRedefineIt(t *testing.T) {
	w := newWorld(t)
	odd := member("a").Has("cpu", "1").Taint("debug", "")
	w.see(undeclared(), odd, member("b"), member("c"))
	w.see(undeclared(), odd)
	template := w.see(undeclared()).Templates[0]
	equal(t, "cpu", amount(template, "cpu"), "4")
	equal(t, "taints", len(template.Node.Spec.Taints), 0)
}

func TestTaintPutOnEveryNodeLaterIsNotLearned(t *testing.T) {
	w := newWorld(t)
	w.see(undeclared(), member("a"), member("b"))
	for range 2 {
		g := w.see(undeclared(), member("a").Taint("retiring", ""), member("b").Taint("retiring", ""))
		equal(t, "taints", len(g.Templates[0].Node.Spec.Taints), 0)
	}
}

func TestNewRevisionDiscardsWhatOlderNodesTaught(t *testing.T) {
	revision := func(name string) func(*nodegroups.Observation) {
		return func(o *nodegroups.Observation) { o.Template.Revision = name }
	}
	for name, revised := range map[string][2]func() fixture.GroupBuilder{
		"named":      {func() fixture.GroupBuilder { return group().With(revision("1")) }, func() fixture.GroupBuilder { return group().Has("cpu", "8").With(revision("2")) }},
		"by content": {group, func() fixture.GroupBuilder { return group().Has("cpu", "8") }},
	} {
		t.Run(name, func(t *testing.T) {
			w, old := newWorld(t), member("old").Has("cpu", "3")
			w.see(revised[0](), old)
			equal(t, "with only the old node", amount(w.at(time.Minute).see(revised[1](), old).Templates[0], "cpu"), "8")
			g := w.at(time.Hour).see(revised[1](), old, bornAt("new", 5*time.Minute).Has("cpu", "7"))
			equal(t, "with a new one", amount(g.Templates[0], "cpu"), "7")
		})
	}
}

func TestMadeUpNodeNamesAreNoNewRevision(t *testing.T) {
	w := newWorld(t)
	named := func(name string) fixture.Part {
		return group().Label(corev1.LabelHostname, name).With(func(o *nodegroups.Observation) { o.Template.Node.Name = name })
	}
	w.see(named("x1"), member("a").Has("cpu", "3"))
	equal(t, "cpu", amount(w.see(named("x2")).Templates[0], "cpu"), "3")
}

func TestOneLaunchCorrectsWhatOlderNodesAgreeOn(t *testing.T) {
	w := newWorld(t)
	seeWith := func(more ...fixture.Part) nodegroups.Template {
		return w.see(append(more, group().Label("tier", "web"), fixture.Times(5, func(i int) fixture.Part { return member(fmt.Sprint("old", i)).Label("tier", "web") }))...).Templates[0]
	}
	launched := func() fixture.NodeBuilder {
		return bornAt("new", time.Minute).Has("memory", "15Gi").Taint("surprise", "")
	}
	seeWith()
	w.order(5, 1)

	w.at(time.Minute)
	equal(t, "memory while it boots", amount(seeWith(launched().UnreadyFor(0)), "memory"), "15Gi")
	equal(t, "taints within the grace", len(seeWith(launched()).Node.Spec.Taints), 0)
	equal(t, "state within the grace", w.last.StateOf("new"), nodegroups.NodeNotStarted)

	for _, more := range []parts{{launched()}, {launched()}, nil} {
		w.now = w.now.Add(5 * time.Minute)
		template := seeWith(more...)
		equal(t, "memory, label, taint", []string{amount(template, "memory"), template.Node.Labels["tier"], valueOf(template, "taints/surprise").Value}, []string{"15Gi", "", ":NoSchedule"})
		equal(t, "warned", w.warned(nodegroups.WarnTemplateMismatch), true)
	}
	w.at(4 * time.Hour)
	equal(t, "memory once the miss has expired", amount(seeWith(), "memory"), "16Gi")
}

func TestACorrectionOutlastsLaunchesThatOutvotedTheOlderNodes(t *testing.T) {
	w := newWorld(t)
	old := parts{group(), member("old0"), member("old1"), member("old2")}
	small := fixture.Times(5, func(i int) fixture.Part {
		return bornAt(fmt.Sprint("new", i), time.Minute).Has("cpu", "1").UnreadyFor(0)
	})
	w.see(old...)
	w.order(3, 5)
	w.at(time.Minute).see(append(old, small)...)
	w.at(70 * time.Second).see(append(old, small)...)
	equal(t, "cpu once they have gone", amount(w.at(30 * time.Minute).see(old...).Templates[0], "cpu"), "1")
}

func TestALaterOrderDoesNotHideAnEarlierOnesTaint(t *testing.T) {
	w := newWorld(t)
	first := bornAt("first", time.Minute).Taint("surprise", "")
	w.see(group(), member("old"))
	w.order(1, 1)
	w.at(time.Minute).see(group(), member("old"), first)
	w.order(2, 1)
	g := w.at(130*time.Second).see(group(), member("old"), first, bornAt("second", 2*time.Minute).UnreadyFor(0))
	equal(t, "taints", len(g.Templates[0].Node.Spec.Taints), 1)
}

func TestOddNodeAmongThoseLaunchedTogetherIsNoMiss(t *testing.T) {
	w := newWorld(t)
	w.see(group())
	w.order(0, 3)
	g := w.at(5*time.Minute).see(group(), bornAt("a", time.Minute).Has("cpu", "2").Taint("odd", ""), bornAt("b", time.Minute), bornAt("c", time.Minute))
	equal(t, "cpu", amount(g.Templates[0], "cpu"), "4")
	equal(t, "taints", len(g.Templates[0].Node.Spec.Taints), 0)
}

func TestACordonOnANewNodeClosesTheGroupOnlyIfNoMemberIsOpen(t *testing.T) {
	cordoned := bornAt("new", time.Minute).With(func(n *corev1.Node) { n.Spec.Unschedulable = true })
	for taints, others := range []parts{{group(), member("old")}, {group()}} {
		w := newWorld(t)
		w.see(others...)
		w.order(len(others)-1, 1)
		equal(t, "taints", len(w.at(5 * time.Minute).see(append(others, cordoned)...).Templates[0].Node.Spec.Taints), taints)
	}
}

func TestACordonClosesTheGroupNoLongerThanABackoff(t *testing.T) {
	w := newWorld(t)
	taints := func(g nodegroups.Group) []string {
		var keys []string
		for _, taint := range g.Templates[0].Node.Spec.Taints {
			keys = append(keys, taint.Key)
		}
		return keys
	}
	w.see(group())
	w.order(0, 1)
	w.at(5*time.Minute).see(group(), bornAt("new", time.Minute).Taint("surprise", "").With(func(n *corev1.Node) { n.Spec.Unschedulable = true }))
	equal(t, "taints once the node has gone", taints(w.at(30*time.Minute).see(group())), []string{"surprise", corev1.TaintNodeUnschedulable})
	equal(t, "taints after the longest backoff", taints(w.at(31*time.Minute).see(group())), []string{"surprise"})
}

func TestMissEndsWhenItsNodeIsPutRight(t *testing.T) {
	w := newWorld(t)
	w.see(group().Label("tier", "web"))
	w.order(0, 1)
	equal(t, "label", w.at(5*time.Minute).see(group().Label("tier", "web"), bornAt("a", time.Minute)).Templates[0].Node.Labels["tier"], "")
	equal(t, "label", w.see(group().Label("tier", "web"), bornAt("a", time.Minute).Label("tier", "web")).Templates[0].Node.Labels["tier"], "web")
}

func zonesOf(g nodegroups.Group, key string) []string {
	var values []string
	for _, template := range g.Templates {
		values = append(values, template.Node.Labels[key])
	}
	return values
}

func inZones(names ...string) func(*nodegroups.Observation) {
	return func(o *nodegroups.Observation) {
		for _, name := range names {
			o.Template.Zones = append(o.Template.Zones, cloudprovider.Zone{Name: name})
		}
	}
}

func TestOneTemplateForEachZone(t *testing.T) {
	const zoneID, driverZone = "topology.k8s.aws/zone-id", "topology.example.com/zone"
	g := newWorld(t).see(group().With(inZones("c", "a", "b")), member("n").Zone("a").Label(zoneID, "az1").Label(driverZone, "a"))
	equal(t, "zones", zonesOf(g, corev1.LabelTopologyZone), []string{"a", "b", "c"})
	equal(t, "labels that repeat the zone", zonesOf(g, driverZone), []string{"a", "b", "c"})
	equal(t, "labels of one zone", zonesOf(g, zoneID), []string{"az1", "", ""})

	w := newWorld(t)
	w.see(group(), member("n1").Zone("a"), member("n2").Zone("b"))
	equal(t, "zones seen", zonesOf(w.see(group(), member("n1").Zone("a")), corev1.LabelTopologyZone), []string{"a", "b"})
}

func TestLaunchInAnotherZoneAddsThatZone(t *testing.T) {
	w := newWorld(t)
	w.see(group().Zone("a"))
	w.order(0, 1)
	g := w.at(5*time.Minute).see(group().Zone("a"), bornAt("n", time.Minute).Zone("b"))
	equal(t, "zones", zonesOf(g, corev1.LabelTopologyZone), []string{"a", "b"})
}

func daemon(name string) fixture.PodBuilder {
	return fixture.Pod(name).Requests("100m", "").OwnedBy("DaemonSet", name)
}

func podNames(m nodegroups.Machine) []string {
	var names []string
	for _, pod := range m.Pods {
		names = append(names, pod.Name)
	}
	return names
}

func TestTemplateRunsMatchingDaemonSetsAndStaticPods(t *testing.T) {
	w := newWorld(t)
	w.daemons = []*corev1.Pod{
		daemon("logs").Tolerate("t").Select(corev1.LabelOSStable, "linux").Obj(),
		daemon("intolerant").Obj(),
		daemon("elsewhere").Tolerate("t").Select("pool", "other").Obj(),
	}
	proxy := fixture.Pod("kube-system/proxy-a").On("a").Requests("50m", "").Annotate(corev1.MirrorPodAnnotationKey, "x").
		With(func(p *corev1.Pod) { p.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN", Value: "secret"}} })
	w.see(group().Taint("t", ""), member("a").Taint("t", ""), proxy, daemon("unlisted").On("a"))
	stamped := w.see(group().Taint("t", "")).Templates[0].Stamp("n1")
	equal(t, "pods", podNames(stamped), []string{"unlisted-n1", "proxy-n1", "logs-n1"})
	equal(t, "the static pod's cpu", stamped.Pods[1].Spec.Containers[0].Resources.Requests.Cpu().String(), "50m")
	equal(t, "its environment", len(stamped.Pods[1].Spec.Containers[0].Env), 0)
}

func TestStampsShareNoIdentity(t *testing.T) {
	w := newWorld(t)
	w.daemons = []*corev1.Pod{claimingDaemon()}
	template := w.see(group().Attach(25), member("a"), devices("a", 2), claimTemplate()).Templates[0]
	seen := map[string]bool{}
	for _, name := range []string{"n1", "n2"} {
		m := template.Stamp(name)
		claim, slice := m.ResourceClaims[0], m.ResourceSlices[0]
		equal(t, "node names", []string{m.Node.Labels[corev1.LabelHostname], m.CSINode.Name, m.Pods[0].Spec.NodeName, *slice.Spec.NodeName}, slices.Repeat([]string{name}, 4))
		equal(t, "the pod's claim", *m.Pods[0].Status.ResourceClaimStatuses[0].ResourceClaimName, claim.Name)
		equal(t, "owned by the pod", metav1.IsControlledBy(claim, m.Pods[0]), true)
		for _, id := range []string{string(m.Node.UID), string(m.Pods[0].UID), string(claim.UID), claim.Name, slice.Name, slice.Spec.Pool.Name} {
			if seen[id] {
				t.Errorf("%q is used twice", id)
			}
			seen[id] = true
		}
	}
}

func TestDeclaredFeatures(t *testing.T) {
	declares := func(n *corev1.Node) { n.Status.DeclaredFeatures = []string{"A"} }
	features := func(p ...fixture.Part) []string {
		return newWorld(t).see(p...).Templates[0].Node.Status.DeclaredFeatures
	}
	equal(t, "from members", features(group(), member("a").With(declares)), []string{"A"})
	equal(t, "from other nodes", features(group(), fixture.Node("x", "1", "1Gi").With(declares)), []string{"A"})
	equal(t, "with no node anywhere", slices.Contains(features(group()), "RestartAllContainersOnContainerExits"), true)
}

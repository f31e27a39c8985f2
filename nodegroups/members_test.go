package nodegroups_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func agent(name, cpu string) fixture.PodBuilder {
	return fixture.Pod(name).Requests(cpu, "64Mi").OwnedBy("DaemonSet", "agent")
}

func withSidecar(pod *corev1.Pod) {
	pod.Spec.InitContainers = []corev1.Container{{
		Name: "proxy", RestartPolicy: new(corev1.ContainerRestartPolicyAlways),
		Resources: corev1.ResourceRequirements{Requests: fixture.Resources("500m", "64Mi")},
	}}
}

func daemonCPU(g nodegroups.Group) string {
	requests := resourcehelpers.PodRequests(g.Templates[0].Pods[0], resourcehelpers.PodResourcesOptions{})
	return requests.Cpu().String()
}

func TestADaemonSetsNextPodIsSizedLikeItsNewest(t *testing.T) {
	const generation = "pod-template-generation"
	for name, c := range map[string]struct {
		pods []fixture.Part
		want string
	}{
		"an injected sidecar":               {[]fixture.Part{agent("a", "200m").With(withSidecar).On("n1")}, "700m"},
		"a raised request":                  {[]fixture.Part{agent("a", "1").On("n1")}, "1"},
		"a lowered one, of this template":   {[]fixture.Part{agent("a", "50m").Label(generation, "2").On("n1")}, "50m"},
		"a lower one, of no known template": {[]fixture.Part{agent("a", "50m").On("n1")}, "200m"},
		"an earlier template":               {[]fixture.Part{agent("a", "1").Label(generation, "1").On("n1")}, "200m"},
		"the VPA's earlier size":            {[]fixture.Part{agent("a", "1").With(withSidecar).Annotate("vpaObservedContainers", "app").On("n1")}, "700m"},
		"a webhook that is new":             {[]fixture.Part{agent("a", "200m").On("n1"), agent("b", "200m").On("n2"), agent("c", "1").Age(time.Second).On("n3")}, "1"},
		"one odd pod among its peers":       {[]fixture.Part{agent("a", "1").On("n1"), agent("b", "200m").On("n2"), agent("c", "200m").On("n3")}, "200m"},
		"another group's, larger":           {[]fixture.Part{agent("a", "1").With(withSidecar).On("other")}, "700m"},
	} {
		w := newWorld(t)
		w.daemons = []*corev1.Pod{agent("agent", "200m").Label(generation, "2").Obj()}
		g := w.see(append(c.pods, group(), member("n1"), member("n2"), member("n3"), fixture.Node("other", "64", "256Gi"))...)
		equal(t, name, daemonCPU(g), c.want)
	}
}

func TestAnEmptyGroupRemembersItsSidecarsForAWhile(t *testing.T) {
	w := newWorld(t)
	w.daemons = []*corev1.Pod{agent("agent", "200m").Obj()}
	equal(t, "before any node", daemonCPU(w.see(group())), "200m")
	equal(t, "with one", daemonCPU(w.at(time.Minute).see(group(), bornAt("n1", time.Minute), agent("a", "200m").With(withSidecar).On("n1"))), "700m")
	equal(t, "at zero again", daemonCPU(w.at(20*time.Minute).see(group())), "700m")
	equal(t, "an hour later", daemonCPU(w.at(80*time.Minute).see(group())), "700m")
	equal(t, "after the backoff's reset", daemonCPU(w.at(4*time.Hour).see(group())), "200m")
}

func TestANodeThatSplitsItsGPUDoesNotWaitForTheWholeOne(t *testing.T) {
	for offered, want := range map[corev1.ResourceName]nodegroups.NodeState{
		"nvidia.com/gpu.shared": nodegroups.NodeReady, "nvidia.com/mig-1g.10gb": nodegroups.NodeReady, "nvidia.com/hostdev": nodegroups.NodeNotStarted,
	} {
		w := newWorld(t)
		w.see(group().Has(gpu, "1"), bornAt("n1", 0).Has(offered, "4"))
		equal(t, string(offered), w.last.StateOf("n1"), want)
	}
}

func localDisk(host string) fixture.Edit {
	return func(s *cluster.State) {
		s.StorageClasses = []*storagev1.StorageClass{{
			ObjectMeta: fixture.ClusterMeta("StorageClass", "disks"), Provisioner: "kubernetes.io/no-provisioner",
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}}
		volume := &corev1.PersistentVolume{ObjectMeta: fixture.ClusterMeta("PersistentVolume", "disk-"+host)}
		volume.Spec.StorageClassName = "disks"
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{host}}},
		}}}}
		fixture.Insert(&s.PersistentVolumes, volume)
	}
}

func TestANewNodeArrivesOnlyWithItsLocalVolumes(t *testing.T) {
	w := newWorld(t)
	g := w.see(group(), member("n1"), localDisk("n1"), bornAt("n2", 0))
	if len(g.Arriving) != 1 || g.Arriving[0].WaitingFor != "its local volumes" || len(g.Arriving[0].PersistentVolumes) != 1 {
		t.Fatalf("got arrivals %+v", g.Arriving)
	}
	g = w.at(time.Minute).see(group(), member("n1"), localDisk("n1"), bornAt("n2", 0), localDisk("n2"))
	equal(t, "arrivals", len(g.Arriving), 0)
	equal(t, "volumes remembered at zero", len(w.at(time.Hour).see(group()).Templates[0].PersistentVolumes), 1)
}

func TestUnreadyVirtualNodesDoNotCloseTheHealthGate(t *testing.T) {
	for kind, healthy := range map[string]bool{"virtual-kubelet": true, "metal": false} {
		w := newWorld(t)
		w.see(group(), member("n1"), fixture.Times(5, func(i int) fixture.Part {
			return fixture.Node(fmt.Sprint("v", i), "1000", "4Ti").Label("type", kind).UnreadyFor(time.Hour)
		}))
		equal(t, kind, w.last.Health.Healthy, healthy)
	}
}

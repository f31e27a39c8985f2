package kwok_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/cloudprovider/kwok"
	"github.com/tandem/tandem/cloudprovider/providertest"
	"github.com/tandem/tandem/csi"
)

func declare(name string, boot time.Duration) *declared.NodeGroup {
	return &declared.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: declared.Spec{
		MaxSize: 10, BootTime: &metav1.Duration{Duration: boot},
		NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"pool": name}},
		Template: &declared.NodeTemplate{
			Allocatable:  corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi")},
			AttachLimits: csi.Limits{"disk.example.com": 25},
		},
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a refreshed provider of one group, whose nodes take a minute to boot.
func open(t *testing.T, options kwok.Options) (cloudprovider.CloudProvider, cloudprovider.NodeGroup) {
	t.Helper()
	p, err := kwok.New([]*declared.NodeGroup{declare("web", time.Minute)}, options)
	must(t, err)
	t.Cleanup(func() { must(t, p.Cleanup(t.Context())) })
	must(t, p.Refresh(t.Context()))
	groups, err := p.NodeGroups(t.Context())
	must(t, err)
	return p, groups[0]
}

func nodesAfter(t *testing.T, client *fake.Clientset, wait time.Duration) []corev1.Node {
	t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	list, err := client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	return list.Items
}

func TestConforms(t *testing.T) {
	providertest.Run(t, func(t *testing.T, wanted []providertest.Group) providertest.Cloud {
		var specs []*declared.NodeGroup
		sizes := map[string]int{}
		for _, w := range wanted {
			spec := declare(w.Name, 0)
			spec.Spec.MinSize, spec.Spec.MaxSize, sizes[w.Name] = w.MinSize, w.MaxSize, w.Size
			if w.Stalled {
				spec.Spec.BootTime.Duration = 24 * time.Hour
			}
			specs = append(specs, spec)
		}
		client := fake.NewClientset()
		start := func() cloudprovider.CloudProvider {
			p, err := kwok.New(specs, kwok.Options{Client: client})
			must(t, err)
			return p
		}
		first := start()
		groups, err := first.NodeGroups(t.Context())
		must(t, err)
		for _, g := range groups {
			if size := sizes[g.Id()]; size > 0 {
				must(t, g.IncreaseSize(t.Context(), size))
			}
		}
		must(t, first.Cleanup(t.Context()))
		return providertest.Cloud{Open: start}
	})
}

func TestOrderBootsOnTimeAcrossARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		first, group := open(t, kwok.Options{Client: client})
		must(t, group.IncreaseSize(t.Context(), 2))
		time.Sleep(30 * time.Second)
		must(t, first.Cleanup(t.Context()))
		open(t, kwok.Options{Client: client})
		if early := nodesAfter(t, client, 29*time.Second); len(early) != 0 {
			t.Fatalf("%d nodes before the boot time", len(early))
		}
		nodes := nodesAfter(t, client, time.Second)
		if len(nodes) != 2 || len(nodes[0].Spec.Taints) != 0 || nodes[0].Labels["pool"] != "web" {
			t.Fatalf("want two untainted nodes of the pool, got %v", nodes)
		}
		drivers, err := client.StorageV1().CSINodes().Get(t.Context(), nodes[0].Name, metav1.GetOptions{})
		must(t, err)
		if limit := *drivers.Spec.Drivers[0].Allocatable.Count; limit != 25 {
			t.Errorf("the attach limit is %d, want 25", limit)
		}
	})
}

func TestNodeStaysTaintedUntilItHasItsCSINode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, mended := fake.NewClientset(), time.Now().Add(2*time.Minute)
		client.PrependReactor("create", "csinodes", func(clienttesting.Action) (bool, runtime.Object, error) {
			return time.Now().Before(mended), nil, errors.New("unavailable")
		})
		_, group := open(t, kwok.Options{Client: client})
		must(t, group.IncreaseSize(t.Context(), 1))
		if nodes := nodesAfter(t, client, 90*time.Second); len(nodes) != 1 || len(nodes[0].Spec.Taints) != 1 {
			t.Fatalf("want one tainted node, got %v", nodes)
		}
		if nodes := nodesAfter(t, client, time.Minute); len(nodes) != 1 || len(nodes[0].Spec.Taints) != 0 {
			t.Fatalf("want one untainted node, got %v", nodes)
		}
	})
}

func TestReadOnlyCountsOrdersAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		writer, group := open(t, kwok.Options{Client: client})
		must(t, group.IncreaseSize(t.Context(), 2))
		must(t, writer.Cleanup(t.Context()))
		client.ClearActions()
		_, group = open(t, kwok.Options{Client: client, ReadOnly: true})
		if group.IncreaseSize(t.Context(), 1) == nil || group.DecreaseTargetSize(t.Context(), -1) == nil {
			t.Error("a change was accepted")
		}
		if target, _ := group.TargetSize(t.Context()); target != 2 {
			t.Errorf("the target is %d, want 2", target)
		}
		nodesAfter(t, client, time.Hour)
		for _, action := range client.Actions() {
			if verb := action.GetVerb(); verb != "get" && verb != "list" {
				t.Errorf("wrote: %v", action)
			}
		}
	})
}

func TestWithoutAClientItCountsOnlyNodesThatItMade(t *testing.T) {
	p, group := open(t, kwok.Options{})
	for _, id := range []string{"kwok://web-abcde", "aws:///a/i-1", ""} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pool": "web"}}, Spec: corev1.NodeSpec{ProviderID: id}}
		if owner, err := p.NodeGroupForNode(t.Context(), node); err != nil || (owner != nil) != strings.HasPrefix(id, "kwok") {
			t.Errorf("%q is in %v, %v", id, owner, err)
		}
	}
	if target, _ := group.TargetSize(t.Context()); target != 1 {
		t.Errorf("the target is %d, want 1", target)
	}
}

func TestUnusableGroupsAreRefused(t *testing.T) {
	bare := declare("web", 0)
	bare.Spec.Template = nil
	for want, groups := range map[string][]*declared.NodeGroup{
		"at least one NodeGroup": nil,
		"declared twice":         {declare("web", 0), declare("web", 0)},
		"cannot be named":        {declare("Web_1", 0)},
		"spec.template":          {bare},
	} {
		if _, err := kwok.New(groups, kwok.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

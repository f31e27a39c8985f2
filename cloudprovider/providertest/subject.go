package providertest

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tandem/tandem/cloudprovider"
)

const (
	pollInterval = 20 * time.Millisecond
	pollTimeout  = time.Minute
)

// subject is a provider under test, with helpers that end the test on an error.
type subject struct {
	*testing.T
	cloud    Cloud
	provider cloudprovider.CloudProvider
	specs    []Group
}

func newSubject(t *testing.T, cloud Cloud, specs []Group) *subject {
	s := &subject{T: t, cloud: cloud, specs: specs, provider: cloud.Open()}
	t.Cleanup(s.close)
	s.refresh()
	for _, spec := range specs {
		if !spec.Stalled {
			s.settle(spec.Name, spec.Size)
		}
	}
	return s
}

func (s *subject) close() {
	if err := s.provider.Cleanup(context.WithoutCancel(s.Context())); err != nil {
		s.Errorf("Cleanup: %v", err)
	}
}

func (s *subject) restart() {
	s.Helper()
	s.close()
	s.provider = s.cloud.Open()
	s.refresh()
}

func (s *subject) must(call string, err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%s: %v", call, err)
	}
}

func (s *subject) mustRefuse(call string, err error) {
	s.Helper()
	if err == nil {
		s.Errorf("%s succeeded; want an error", call)
	}
}

func (s *subject) refresh() {
	s.Helper()
	s.must("Refresh", s.provider.Refresh(s.Context()))
}

func (s *subject) id(name string) string {
	if s.cloud.ID == nil {
		return name
	}
	return s.cloud.ID(name)
}

func (s *subject) groups() []cloudprovider.NodeGroup {
	s.Helper()
	groups, err := s.provider.NodeGroups(s.Context())
	s.must("NodeGroups", err)
	return groups
}

func (s *subject) group(name string) cloudprovider.NodeGroup {
	s.Helper()
	groups := s.groups()
	i := slices.IndexFunc(groups, func(g cloudprovider.NodeGroup) bool { return g.Id() == s.id(name) })
	if i < 0 {
		s.Fatalf("NodeGroups lacks %s", s.id(name))
	}
	return groups[i]
}

func (s *subject) target(group cloudprovider.NodeGroup) int {
	s.Helper()
	target, err := group.TargetSize(s.Context())
	s.must("TargetSize", err)
	return target
}

// wantTarget checks the target both before and after the next Refresh.
func (s *subject) wantTarget(name string, want int) {
	s.Helper()
	if got := s.target(s.group(name)); got != want {
		s.Fatalf("%s has target %d, want %d", name, got, want)
	}
	s.refresh()
	if got := s.target(s.group(name)); got != want {
		s.Fatalf("%s has target %d after Refresh, want %d", name, got, want)
	}
}

// settle waits until the group has that many machines, all running, and returns their sorted IDs.
func (s *subject) settle(name string, want int) []string {
	s.Helper()
	var instances []cloudprovider.Instance
	err := wait.PollUntilContextTimeout(s.Context(), pollInterval, pollTimeout, true, func(ctx context.Context) (bool, error) {
		if s.cloud.Step != nil {
			s.cloud.Step()
		}
		s.refresh()
		var err error
		instances, err = s.group(name).Nodes(ctx)
		return len(instances) == want && !slices.ContainsFunc(instances, changing), err
	})
	s.must(fmt.Sprintf("waiting for %d running machines in %s, last saw %+v", want, name, instances), err)
	ids := make([]string, len(instances))
	for i, instance := range instances {
		ids[i] = instance.ID
	}
	slices.Sort(ids)
	return ids
}

func changing(instance cloudprovider.Instance) bool {
	return instance.State == cloudprovider.InstanceCreating || instance.State == cloudprovider.InstanceDeleting
}

func (s *subject) wantMachines(name string, want []string) {
	s.Helper()
	if got := s.settle(name, len(want)); !slices.Equal(got, want) {
		s.Errorf("%s has machines %v, want %v", name, got, want)
	}
	s.wantTarget(name, len(want))
}

func stubs(ids ...string) []*corev1.Node {
	nodes := make([]*corev1.Node, len(ids))
	for i, id := range ids {
		nodes[i] = &corev1.Node{Spec: corev1.NodeSpec{ProviderID: id}}
	}
	return nodes
}

package providertest

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tandem/tandem/cloudprovider"
)

const (
	web   = "web"
	batch = "batch"
)

type contract struct {
	name   string
	groups []Group
	check  func(*subject)
}

func contracts() []contract {
	empty := []Group{{Name: web, MaxSize: 3}}
	full := []Group{{Name: web, MaxSize: 3, Size: 3}}
	pair := []Group{{Name: web, MinSize: 1, MaxSize: 4, Size: 2}, {Name: batch, MaxSize: 2, Size: 1}}
	stalled := []Group{{Name: web, MaxSize: 5, Stalled: true}}
	return []contract{
		{"ListsGroupsWithTheirBounds", pair, listsGroups},
		{"FindsTheGroupOfEachMachine", pair, findsGroups},
		{"DescribesTheNodeOfAnEmptyGroup", empty, describesTemplate},
		{"GrowsFromZero", empty, growsFromZero},
		{"RefusesBadIncreases", pair, refusesBadIncreases},
		{"DeletesExactlyTheChosenMachine", full, deletesTheChosen},
		{"RepeatedDeleteLowersNothing", full, repeatsDelete},
		{"ADeletedMachineShowsAsDeleting", full, showsDeletion},
		{"ConcurrentDeletesAllCount", full, deletesConcurrently},
		{"RefusesAnotherGroupsMachine", pair, refusesForeignMachine},
		{"KeepsTheMinimumSize", pair, keepsMinimum},
		{"DecreaseRemovesNoMachine", pair, decreaseSparesMachines},
		{"DecreaseCancelsUnfilledRequests", stalled, decreaseCancels},
		{"ScalesThoughLookupsFail", pair, survivesLookups},
	}
}

func listsGroups(s *subject) {
	if s.provider.Name() == "" {
		s.Error("Name is empty")
	}
	// The second pass shows that IDs are stable across restarts.
	for range 2 {
		if got := len(s.groups()); got != len(s.specs) {
			s.Errorf("NodeGroups has %d groups, want %d", got, len(s.specs))
		}
		for _, spec := range s.specs {
			group := s.group(spec.Name)
			if group.MinSize() != spec.MinSize || group.MaxSize() != spec.MaxSize {
				s.Errorf("%s has bounds %d:%d, want %d:%d", spec.Name, group.MinSize(), group.MaxSize(), spec.MinSize, spec.MaxSize)
			}
			s.wantTarget(spec.Name, spec.Size)
		}
		s.restart()
	}
}

func findsGroups(s *subject) {
	for _, spec := range s.specs {
		for _, node := range stubs(s.settle(spec.Name, spec.Size)...) {
			group, err := s.provider.NodeGroupForNode(s.Context(), node)
			s.must("NodeGroupForNode", err)
			if group == nil || group.Id() != s.id(spec.Name) {
				s.Errorf("NodeGroupForNode does not put %s in %s", node.Spec.ProviderID, spec.Name)
			}
		}
	}
	for _, node := range stubs("", "elsewhere://rack-1/machine-7") {
		group, err := s.provider.NodeGroupForNode(s.Context(), node)
		s.must("NodeGroupForNode", err)
		if group != nil {
			s.Errorf("NodeGroupForNode gives a group for the unmanaged %q", node.Spec.ProviderID)
		}
	}
}

func describesTemplate(s *subject) {
	template, err := s.group(web).TemplateNodeInfo(s.Context())
	if errors.Is(err, cloudprovider.ErrNotImplemented) {
		s.Skip("the provider declares no templates")
	}
	s.must("TemplateNodeInfo", err)
	if template == nil || template.Node == nil {
		s.Fatal("the template has no node")
	}
	status := template.Node.Status
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if amount := status.Allocatable[name]; amount.Sign() <= 0 {
			s.Errorf("the template has no allocatable %s", name)
		}
	}
	for name, amount := range status.Allocatable {
		if capacity, ok := status.Capacity[name]; ok && amount.Cmp(capacity) > 0 {
			s.Errorf("allocatable %s is %s, above the capacity of %s", name, &amount, &capacity)
		}
	}
	s.refresh()
	again, err := s.group(web).TemplateNodeInfo(s.Context())
	s.must("TemplateNodeInfo", err)
	if again.Revision != template.Revision {
		s.Errorf("the revision went from %q to %q with no change to the group", template.Revision, again.Revision)
	}
}

func growsFromZero(s *subject) {
	group := s.group(web)
	s.must("IncreaseSize", group.IncreaseSize(s.Context(), 1))
	s.must("a second IncreaseSize", group.IncreaseSize(s.Context(), 2))
	s.wantTarget(web, 3)
	if ids := s.settle(web, 3); len(slices.Compact(slices.Clone(ids))) != 3 {
		s.Errorf("machines share an ID: %v", ids)
	}
}

func refusesBadIncreases(s *subject) {
	group := s.group(web)
	s.mustRefuse("IncreaseSize by 0", group.IncreaseSize(s.Context(), 0))
	s.mustRefuse("IncreaseSize by -1", group.IncreaseSize(s.Context(), -1))
	s.mustRefuse("IncreaseSize past the maximum", group.IncreaseSize(s.Context(), 3))
	s.wantTarget(web, 2)
}

func deletesTheChosen(s *subject) {
	ids := s.settle(web, 3)
	s.must("DeleteNodes", s.group(web).DeleteNodes(s.Context(), stubs(ids[1])))
	s.wantTarget(web, 2)
	s.wantMachines(web, []string{ids[0], ids[2]})
	s.must("DeleteNodes of the rest", s.group(web).DeleteNodes(s.Context(), stubs(ids[0], ids[2])))
	s.wantMachines(web, nil)
}

// repeatsDelete ignores the repeats' errors, since a provider may refuse a
// machine that is already gone. It must never lower the target again.
func repeatsDelete(s *subject) {
	ids := s.settle(web, 3)
	s.must("DeleteNodes", s.group(web).DeleteNodes(s.Context(), stubs(ids[0])))
	_ = s.group(web).DeleteNodes(s.Context(), stubs(ids[0]))
	s.wantTarget(web, 2)
	s.restart()
	_ = s.group(web).DeleteNodes(s.Context(), stubs(ids[0]))
	s.wantMachines(web, ids[1:])
}

// showsDeletion guards against a drained node being opened to pods again while its machine shuts down.
func showsDeletion(s *subject) {
	doomed := stubs(s.settle(web, 3)[0])
	doomed[0].UID = "registered"
	s.must("DeleteNodes", s.group(web).DeleteNodes(s.Context(), doomed))
	live := func(i cloudprovider.Instance) bool {
		return i.ID == doomed[0].Spec.ProviderID && i.State != cloudprovider.InstanceDeleting
	}
	// A watch may lag, so this waits, but it does not let the cloud finish the deletion.
	err := wait.PollUntilContextTimeout(s.Context(), pollInterval, pollTimeout, true, func(ctx context.Context) (bool, error) {
		s.refresh()
		instances, err := s.group(web).Nodes(ctx)
		return !slices.ContainsFunc(instances, live), err
	})
	s.must("waiting for the deleted machine to be listed as deleting, or not at all", err)
}

// survivesLookups restarts the provider, so that no cache hides the failures.
func survivesLookups(s *subject) {
	if s.cloud.BreakLookups == nil {
		s.Skip("the cloud has no look-ups to break")
	}
	s.cloud.BreakLookups()
	s.restart()
	s.must("IncreaseSize", s.group(web).IncreaseSize(s.Context(), 1))
	ids := s.settle(web, 3)
	s.must("DeleteNodes", s.group(web).DeleteNodes(s.Context(), stubs(ids[0])))
	s.wantMachines(web, ids[1:])
}

func deletesConcurrently(s *subject) {
	ids := s.settle(web, 3)
	group := s.group(web)
	errs := make([]error, 3)
	var calls sync.WaitGroup
	for i, id := range ids[:2] {
		calls.Go(func() { errs[i] = group.DeleteNodes(s.Context(), stubs(id)) })
	}
	calls.Go(func() { errs[2] = s.provider.Refresh(s.Context()) })
	calls.Wait()
	s.must("DeleteNodes beside Refresh", errors.Join(errs...))
	s.wantMachines(web, ids[2:])
}

func refusesForeignMachine(s *subject) {
	own, foreign := s.settle(web, 2), s.settle(batch, 1)
	s.mustRefuse("DeleteNodes of another group's machine", s.group(web).DeleteNodes(s.Context(), stubs(foreign...)))
	s.wantMachines(web, own)
	s.wantMachines(batch, foreign)
}

func keepsMinimum(s *subject) {
	ids := s.settle(web, 2)
	s.must("DeleteNodes down to the minimum", s.group(web).DeleteNodes(s.Context(), stubs(ids[0])))
	s.mustRefuse("DeleteNodes below the minimum", s.group(web).DeleteNodes(s.Context(), stubs(ids[1])))
	s.wantMachines(web, ids[1:])
}

func decreaseSparesMachines(s *subject) {
	ids := s.settle(web, 2)
	group := s.group(web)
	s.mustRefuse("DecreaseTargetSize by 0", group.DecreaseTargetSize(s.Context(), 0))
	s.mustRefuse("DecreaseTargetSize by +1", group.DecreaseTargetSize(s.Context(), 1))
	s.mustRefuse("DecreaseTargetSize with every request filled", group.DecreaseTargetSize(s.Context(), -1))
	s.wantMachines(web, ids)
}

func decreaseCancels(s *subject) {
	s.must("IncreaseSize", s.group(web).IncreaseSize(s.Context(), 3))
	s.wantTarget(web, 3)
	s.must("DecreaseTargetSize", s.group(web).DecreaseTargetSize(s.Context(), -2))
	s.wantTarget(web, 1)
	s.mustRefuse("DecreaseTargetSize below zero", s.group(web).DecreaseTargetSize(s.Context(), -2))
	s.wantTarget(web, 1)
}

package source_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source"
)

// provider's groups own the nodes labelled pool=ID. It panics on a write.
type provider struct {
	cloudprovider.CloudProvider
	groups                          []*group
	refreshErr, listErr, mappingErr error
}

func newProvider(ids ...string) *provider {
	p := &provider{}
	for _, id := range ids {
		p.groups = append(p.groups, &group{id: id, target: 2})
	}
	return p
}

func (*provider) Name() string                    { return "test" }
func (p *provider) Refresh(context.Context) error { return p.refreshErr }

func (p *provider) NodeGroups(context.Context) ([]cloudprovider.NodeGroup, error) {
	var groups []cloudprovider.NodeGroup
	for _, g := range p.groups {
		groups = append(groups, g)
	}
	return groups, p.listErr
}

func (p *provider) NodeGroupForNode(_ context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	for _, g := range p.groups {
		if node.Labels["pool"] == g.id {
			return g, p.mappingErr
		}
	}
	return nil, nil
}

type group struct {
	cloudprovider.NodeGroup
	id                                     string
	target                                 int
	err, priceErr, templateErr, optionsErr error
}

func (g *group) Id() string                                   { return g.id }
func (*group) MinSize() int                                   { return 0 }
func (*group) MaxSize() int                                   { return 9 }
func (g *group) TargetSize(context.Context) (int, error)      { return g.target, g.err }
func (g *group) HourlyPrice(context.Context) (float64, error) { return 0.5, g.priceErr }

func (g *group) Nodes(context.Context) ([]cloudprovider.Instance, error) {
	return []cloudprovider.Instance{{ID: g.id + "-2"}, {ID: g.id + "-1"}}, g.err
}

func (g *group) TemplateNodeInfo(context.Context) (*cloudprovider.Template, error) {
	return &cloudprovider.Template{
		Node:       &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("4")}}},
		StaticPods: []*corev1.Pod{{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "proxy", Args: []string{"SECRET"}}}}}},
	}, cmp.Or(g.err, g.templateErr)
}

func (g *group) Options(context.Context, cloudprovider.Options) (cloudprovider.Options, error) {
	return cloudprovider.Options{ScaleDownUtilizationThreshold: new(0.1)}, g.optionsErr
}

const member = "{apiVersion: v1, kind: Node, metadata: {name: host, labels: {pool: a}}, spec: {providerID: a-1}}"

func observer(t *testing.T, options source.Options) func() *cluster.State {
	live := newCluster(t, member, node("unmanaged", "")).start(options)
	return func() *cluster.State {
		state, err := live.State(t.Context())
		must(t, err)
		return state
	}
}

func TestAProvidersGroupsAreSortedWithTheirMembers(t *testing.T) {
	groups := observer(t, source.Options{Provider: newProvider("b", "a")})().NodeGroups
	equal(t, "IDs", []string{"a", "b"}, []string{groups[0].ID, groups[1].ID})
	equal(t, "members", [][]string{{"host"}, nil}, [][]string{groups[0].Members, groups[1].Members})
	equal(t, "instances", []cloudprovider.Instance{{ID: "a-1"}, {ID: "a-2"}}, groups[0].Instances)
	equal(t, "price", 0.5, *groups[0].HourlyPrice)
}

func TestOneGroupsFailureFreezesOnlyThatGroup(t *testing.T) {
	p := newProvider("a", "b", "c")
	observe := observer(t, source.Options{Provider: p})
	before := observe().NodeGroups[0]
	p.groups[0].err, p.groups[1].priceErr, p.groups[2].target = errors.New("throttled"), errors.New("denied"), -1
	groups := observe().NodeGroups
	before.ReadError, before.Instances, before.InstancesListed = "reading its target size: throttled", nil, false
	equal(t, "the failed group keeps its last template and target", before, groups[0])
	equal(t, "a group without a price", []string{"", "PriceUnavailable"}, []string{groups[1].ReadError, groups[1].Notices[0].Code})
	equal(t, "an impossible target is an error", true, strings.Contains(groups[2].ReadError, "target size, -1"))
}

func TestAnEmptyReplyIsNotTakenForNoGroups(t *testing.T) {
	p, clock := newProvider("a"), clocktesting.NewFakePassiveClock(time.Now())
	observe := observer(t, source.Options{Provider: p, Clock: clock})
	observe()
	p.groups = nil
	state := observe()
	equal(t, "the group is frozen", "the provider has stopped listing it", state.NodeGroups[0].ReadError)
	equal(t, "warning", "cloud provider test", state.Findings[0].Object)
	clock.SetTime(clock.Now().Add(time.Hour))
	state = observe()
	equal(t, "groups and warnings an hour later", []int{0, 1}, []int{len(state.NodeGroups), len(state.Findings)})
}

func TestANodeThatTheProviderCannotPlaceIsFoundAmongTheInstances(t *testing.T) {
	p := newProvider("a")
	p.mappingErr = errors.New("timeout")
	state := observer(t, source.Options{Provider: p})()
	equal(t, "members", []string{"host"}, state.NodeGroups[0].Members)
	equal(t, "warnings", 1, len(state.Findings))
}

func TestAProviderThatCannotBeReadIsAnError(t *testing.T) {
	for _, p := range []*provider{{refreshErr: errors.New("expired token")}, {listErr: errors.New("expired token")}} {
		_, err := newCluster(t).start(source.Options{Provider: p}).State(t.Context())
		failsWith(t, err, "test provider", "expired token")
	}
}

func TestAFilesGroupReplacesTheProvidersOfTheSameName(t *testing.T) {
	request := stdin(member, nodeGroup("a", "maxSize: 50, nodeSelector: {}"))
	request.Provider = newProvider("a", "b")
	groups := load(t, request).NodeGroups
	equal(t, "maximum sizes", []int{50, 9}, []int{groups[0].MaxSize, groups[1].MaxSize})
}

func TestAFailedLookupFreezesNoGroup(t *testing.T) {
	p := newProvider("a")
	observe := observer(t, source.Options{Provider: p})
	describe := func(err error) []bool {
		p.groups[0].templateErr, p.groups[0].optionsErr = err, err
		g := observe().NodeGroups[0]
		equal(t, "read error", "", g.ReadError)
		equal(t, "a notice", err != nil, len(g.Notices) > 0 && g.Notices[0].Code == "TemplateUnavailable")
		shrinks := !slices.ContainsFunc(g.Notices, func(n cloudprovider.Notice) bool { return n.BlocksScaleDown })
		return []bool{g.Template != nil, g.Options.ScaleDownUtilizationThreshold != nil, shrinks}
	}
	silent := errors.New("no route")
	for range 2 {
		equal(t, "template, options and scale-down, if never read", []bool{false, false, false}, describe(silent))
	}
	for _, err := range []error{nil, silent, silent} {
		equal(t, "the same, once read", []bool{true, true, true}, describe(err))
	}
}

package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/nodegroups"
)

const (
	concurrentGroups = 16
	groupTimeout     = time.Minute
	// vanishAfter is how long a group stays, frozen, once the provider stops
	// listing it, so that a partial reply makes Tandem forget no open order.
	vanishAfter = 10 * time.Minute
)

// cloud reads a provider's groups.
type cloud struct {
	Options

	mutex sync.Mutex
	last  map[string]sighting
}

type sighting struct {
	group nodegroups.Observation
	at    time.Time
	// noTemplate and noOptions are set if that part of the group could not be read.
	noTemplate, noOptions bool
}

func newCloud(options Options) *cloud { return &cloud{Options: options, last: map[string]sighting{}} }

func refreshError(provider cloudprovider.CloudProvider, err error) error {
	return fmt.Errorf("refreshing the %s provider: %w", provider.Name(), err)
}

// observe sets the State's node groups from a provider that has just been refreshed.
func (c *cloud) observe(ctx context.Context, state *cluster.State) error {
	groups, err := c.Provider.NodeGroups(ctx)
	if err != nil {
		return fmt.Errorf("listing the %s provider's node groups: %w", c.Provider.Name(), err)
	}
	if len(groups) == 0 {
		c.warn(state, "lists no node groups")
	}
	if labeler, ok := c.Provider.(cloudprovider.GPULabeler); ok {
		if state.GPULabel, err = labeler.GPULabel(ctx); failed(err) {
			c.warn(state, "cannot name its GPU label: "+err.Error())
		}
	}
	members, unplaced := c.assignNodes(ctx, state)
	observed := make([]sighting, len(groups))
	var readers errgroup.Group
	readers.SetLimit(concurrentGroups)
	for i, group := range groups {
		readers.Go(func() error {
			observed[i] = c.readGroup(ctx, group, members[group.Id()], unplaced)
			return ctx.Err()
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	state.NodeGroups = c.withEarlier(observed)
	applyPrices(state, c.Prices)
	return nil
}

func (c *cloud) warn(state *cluster.State, message string) {
	state.Findings = append(state.Findings, plan.Unavailable("cloud provider "+c.Provider.Name(), message))
}

func failed(err error) bool { return err != nil && !errors.Is(err, cloudprovider.ErrNotImplemented) }

// assignNodes returns the sorted members of each group, and by provider ID the
// nodes that the provider could not place. Providers answer from a cache.
func (c *cloud) assignNodes(ctx context.Context, state *cluster.State) (members map[string][]string, unplaced map[string]*corev1.Node) {
	members, unplaced = map[string][]string{}, map[string]*corev1.Node{}
	var failures int
	var first error
	for _, node := range state.Nodes {
		group, err := c.Provider.NodeGroupForNode(ctx, node)
		switch {
		case err != nil:
			failures, first = failures+1, cmp.Or(first, fmt.Errorf("%s: %w", node.Name, err))
			unplaced[node.Spec.ProviderID] = node
		case group != nil:
			members[group.Id()] = append(members[group.Id()], node.Name)
		}
	}
	if failures > 0 {
		c.warn(state, fmt.Sprintf("cannot tell the group of %d of the nodes, such as %v", failures, first))
	}
	return members, unplaced
}

func (c *cloud) readGroup(ctx context.Context, group cloudprovider.NodeGroup, members []string, unplaced map[string]*corev1.Node) sighting {
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	seen := nodegroups.Observation{ID: group.Id(), MinSize: group.MinSize(), MaxSize: group.MaxSize(), Members: members}
	_, seen.CanForceDelete = group.(cloudprovider.ForceDeleter)
	err := readMachines(ctx, group, &seen)
	if fault := kinds.ValidateGroup(seen); fault != nil {
		seen.TargetSize, err = len(members), cmp.Or(err, fault)
	}
	if err != nil {
		seen.ReadError = err.Error()
	}
	// The group's own list settles a node that the provider could not place.
	for _, instance := range seen.Instances {
		if node := unplaced[instance.ID]; node != nil && instance.ID != "" {
			seen.Members = append(seen.Members, node.Name)
		}
	}
	slices.Sort(seen.Members)
	return c.readSettings(ctx, group, seen)
}

func readMachines(ctx context.Context, group cloudprovider.NodeGroup, into *nodegroups.Observation) error {
	target, err := group.TargetSize(ctx)
	if err != nil {
		into.TargetSize = len(into.Members)
		return fmt.Errorf("reading its target size: %w", err)
	}
	into.TargetSize = target
	instances, err := group.Nodes(ctx)
	if failed(err) {
		return fmt.Errorf("listing its instances: %w", err)
	}
	into.Instances = slices.SortedFunc(slices.Values(instances), func(a, b cloudprovider.Instance) int { return strings.Compare(a.ID, b.ID) })
	into.InstancesListed = err == nil
	return nil
}

// readSettings adds what a group can be scaled without. A failure here is a notice, and
// never freezes the group: its members and the last good reading stand in.
func (c *cloud) readSettings(ctx context.Context, group cloudprovider.NodeGroup, seen nodegroups.Observation) sighting {
	if advisor, ok := group.(cloudprovider.Advisor); ok {
		seen.Notices = slices.Clone(advisor.Notices(ctx))
	}
	unavailable := func(code, what string, err error) bool {
		if failed(err) && seen.ReadError == "" {
			seen.Notices = append(seen.Notices, cloudprovider.Notice{Code: code, Message: what + ": " + err.Error()})
		}
		return failed(err)
	}
	var s sighting
	template, err := group.TemplateNodeInfo(ctx)
	if template = trimTemplate(template); err == nil {
		err = kinds.ValidateGroup(nodegroups.Observation{ID: seen.ID, Template: template})
	}
	if s.noTemplate = unavailable("TemplateUnavailable", "its template cannot be read, so its nodes stand in for it", err); err == nil {
		seen.Template = template
	}
	if tuner, ok := group.(cloudprovider.Tuner); ok {
		options, err := tuner.Options(ctx, c.GroupDefaults)
		if s.noOptions = unavailable("OptionsUnavailable", "its options cannot be read", err); err == nil {
			seen.Options = options
		}
	}
	if pricer, ok := group.(cloudprovider.Pricer); ok {
		price, err := pricer.HourlyPrice(ctx)
		if err == nil {
			err = kinds.ValidateGroup(nodegroups.Observation{ID: seen.ID, HourlyPrice: &price})
		}
		if unavailable("PriceUnavailable", "its price cannot be read", err); err == nil {
			seen.HourlyPrice = &price
		}
	}
	s.group = seen
	return s
}

// trimTemplate returns a copy that is fit for a snapshot.
func trimTemplate(template *cloudprovider.Template) *cloudprovider.Template {
	if template == nil || template.Node == nil {
		return nil
	}
	trimmed := *template
	trimmed.Node, trimmed.StaticPods = template.Node.DeepCopy(), nil
	kinds.Trim(trimmed.Node)
	trimmed.Node.Annotations = kinds.Annotations(trimmed.Node.Annotations)
	for _, pod := range template.StaticPods {
		pod = pod.DeepCopy()
		kinds.Trim(pod)
		trimmed.StaticPods = append(trimmed.StaticPods, pod)
	}
	return &trimmed
}

// withEarlier fills what could not be read from the last reading, so that open
// orders still count. It adds the groups that were listed a short while ago, and sorts all.
func (c *cloud) withEarlier(listed []sighting) []nodegroups.Observation {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now, present := c.Clock.Now(), map[string]bool{}
	for _, seen := range listed {
		group := &seen.group
		last, known := c.last[group.ID]
		if known && group.ReadError != "" {
			group.TargetSize, group.HourlyPrice = max(group.TargetSize, last.group.TargetSize), cmp.Or(group.HourlyPrice, last.group.HourlyPrice)
		}
		if seen.noTemplate {
			group.Template = last.group.Template
		}
		if seen.noOptions && known && !last.noOptions {
			group.Options, seen.noOptions = last.group.Options, false
		} else if seen.noOptions && group.ReadError == "" {
			group.Notices = append(group.Notices, cloudprovider.Notice{
				Code: "OptionsUnavailable", BlocksScaleDown: true, Message: "its own scale-down settings have never been read, so it is not shrunk",
			})
		}
		seen.at = now
		c.last[group.ID], present[group.ID] = seen, true
	}
	var all []nodegroups.Observation
	for id, last := range c.last {
		if !present[id] {
			if now.Sub(last.at) > vanishAfter {
				delete(c.last, id)
				continue
			}
			last.group.ReadError = "the provider has stopped listing it"
		}
		all = append(all, last.group)
	}
	sortGroups(all)
	return all
}

func sortGroups(groups []nodegroups.Observation) {
	slices.SortFunc(groups, func(a, b nodegroups.Observation) int { return strings.Compare(a.ID, b.ID) })
}

// CloudReader returns Live's way of setting a State's node groups from a refreshed
// provider, for a source that gets its objects elsewhere.
func CloudReader(options Options) func(context.Context, *cluster.State) error {
	return newCloud(options.withDefaults()).observe
}

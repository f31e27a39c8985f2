package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tandem/tandem/cloudprovider/aws/internal/api"
	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

const (
	// The pause after throttling that outlasts the SDK's retries doubles between these.
	shortestPause = 5 * time.Second
	longestPause  = 2 * time.Minute

	concurrentActivityReads = 4
)

// Refresh reads the groups, the activities of those that are short of
// instances, and whatever has expired from the caches.
func (p *provider) Refresh(ctx context.Context) error {
	p.refreshing.Lock()
	defer p.refreshing.Unlock()
	readings, err := p.listUnlessThrottled(ctx)
	if err != nil {
		return fmt.Errorf("listing Auto Scaling groups: %w", err)
	}
	descriptions := p.describe(ctx, readings)

	now := p.clock.Now()
	groups := map[string]*group{}
	for i, reading := range readings {
		groups[reading.Name] = p.groupNamed(reading.Name)
		groups[reading.Name].update(reading, descriptions[i], now)
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(p.groups)), slices.Collect(maps.Keys(p.selection.Named))) {
		if g := p.groupNamed(name); groups[name] == nil && g.missed(now) {
			groups[name] = g
		}
	}
	var reads errgroup.Group
	reads.SetLimit(concurrentActivityReads)
	for _, g := range groups {
		reads.Go(func() error {
			g.lookForFailure(ctx)
			return ctx.Err()
		})
	}
	p.publish(groups)
	return reads.Wait()
}

func (p *provider) listUnlessThrottled(ctx context.Context) ([]asg.Group, error) {
	if wait := p.pauseEnds.Sub(p.clock.Now()); wait > 0 {
		return nil, fmt.Errorf("AWS is throttling requests; asking again in %s", wait.Round(time.Second))
	}
	readings, err := p.list(ctx)
	if api.Throttled(err) {
		p.pause = min(max(2*p.pause, shortestPause), longestPause)
		p.pauseEnds = p.clock.Now().Add(p.pause)
	} else if err == nil {
		p.pause = 0
	}
	return readings, err
}

// list returns the selected groups. Finding none is an error: it is far likelier
// a bad reply, region or tag than a cluster with nothing to scale.
func (p *provider) list(ctx context.Context) ([]asg.Group, error) {
	found, err := p.client.GroupsNamed(ctx, slices.Sorted(maps.Keys(p.selection.Named)))
	if err != nil {
		return nil, err
	}
	if len(p.selection.Tags) > 0 {
		tagged, err := p.client.GroupsTagged(ctx, p.selection.Tags)
		if err != nil {
			return nil, err
		}
		found = append(found, tagged...)
	}
	seen := map[string]bool{}
	found = slices.DeleteFunc(found, func(g asg.Group) bool {
		repeated := seen[g.Name]
		seen[g.Name] = true
		return repeated || !p.selection.Selects(g)
	})
	if len(found) == 0 {
		return nil, fmt.Errorf("none in %s matches --node-group-auto-discovery or --nodes", p.client.Region)
	}
	return found, nil
}

func (p *provider) describe(ctx context.Context, readings []asg.Group) []description {
	p.catalog.Load(ctx, readings, p.clock.Now())
	definitions := make([]asg.Definition, len(readings))
	descriptions := make([]description, len(readings))
	for i, reading := range readings {
		d := &descriptions[i]
		definitions[i], d.missing = p.catalog.Define(reading)
		d.Declaration = definitions[i].Declare(p.settings)
		d.weights, d.unweighable = p.catalog.Weights(definitions[i])
	}
	p.prices.Load(ctx, definitions, p.clock.Now())
	for i, definition := range definitions {
		descriptions[i].price, descriptions[i].priced = p.prices.Hourly(definition)
	}
	return descriptions
}

// groupNamed returns the same value for as long as a group is managed, since it
// holds the record of recent writes.
func (p *provider) groupNamed(name string) *group {
	if g, ok := p.groups[name]; ok {
		return g
	}
	g := &group{name: name, client: p.client, clock: p.clock}
	g.description.weights.Unit = 1
	if bounds, named := p.selection.Named[name]; named {
		g.bounds = &bounds
	}
	return g
}

func (p *provider) publish(groups map[string]*group) {
	byInstance := map[string]*group{}
	for _, g := range groups {
		for _, instance := range g.view().Instances {
			byInstance[instance.ID] = g
		}
	}
	delete(byInstance, "")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.groups, p.byInstance = groups, byInstance
}

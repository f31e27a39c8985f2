package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// clockSkew is how far AWS's clock may be behind Tandem's.
const clockSkew = 30 * time.Second

// launchWatch decides which failed launches concern a group's unfilled capacity.
type launchWatch struct {
	// since is when the capacity was last ordered, or last seen filled.
	since   time.Time
	failure *cloudprovider.LaunchError
	// newest is the start, by AWS's clock, of the newest failure reported. It
	// becomes dismissed when the order that it was about has ended.
	newest, dismissed time.Time
}

func (w *launchWatch) restart(now time.Time) {
	w.since, w.failure, w.dismissed = now, nil, w.newest
}

func (w *launchWatch) horizon() time.Time {
	return slices.MaxFunc([]time.Time{w.since.Add(-clockSkew), w.dismissed}, time.Time.Compare)
}

func (g *group) view() view {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.viewLocked()
}

func (g *group) viewLocked() view {
	v := view{Group: g.reading, description: g.description, failure: g.launches.failure}
	weights := g.description.weights
	v.size = asg.Size{Bounds: asg.Bounds{Min: v.Min, Max: v.Max}, Desired: v.Desired, Unit: weights.Unit, Weighted: weights.Weighted}
	if g.bounds != nil {
		v.size.Bounds = *g.bounds
	}
	for _, instance := range v.Instances {
		instance.Weight = weights.Of(instance)
		v.size.Add(instance)
	}
	if err := errors.Join(g.unreliable, g.description.unweighable); err != nil {
		v.err = fmt.Errorf("cannot read Auto Scaling group %s: %w", g.name, err)
	}
	return v
}

func (g *group) update(reading asg.Group, description description, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.description = description
	g.acceptLocked(reading, now)
}

// acceptLocked believes a reading, unless all the instances that the group still
// wants have vanished from it at once. That is believed only if it lasts.
func (g *group) acceptLocked(reading asg.Group, now time.Time) {
	reading = g.ledger.Correct(reading, now)
	vanished := len(reading.Instances) == 0 && reading.Desired > 0 && g.viewLocked().size.Machines > 0
	if vanished && g.distrustLocked(errors.New("AWS lists none of its instances"), now) {
		return
	}
	g.reading, g.unreliable = reading, nil
	if g.launches.since.IsZero() || g.viewLocked().size.Unfilled() == 0 {
		g.launches.restart(now)
	}
}

// distrustLocked marks the reading as unreliable, and reports whether that began only lately.
func (g *group) distrustLocked(why error, now time.Time) bool {
	if g.unreliable == nil {
		g.unreliableSince = now
	}
	g.unreliable = why
	return now.Sub(g.unreliableSince) <= asg.StaleFor
}

// missed notes that a listing lacked the group, and reports whether to keep it
// as unreadable. One that --nodes names is kept for ever, so that a typing error shows.
func (g *group) missed(now time.Time) (keep bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.distrustLocked(errors.New("AWS does not list it"), now) || g.bounds != nil
}

// reread reads the group afresh. It also returns the desired capacity as AWS
// gave it, before any correction for recent writes.
func (g *group) reread(ctx context.Context) (v view, reported int, err error) {
	readings, err := g.client.GroupsNamed(ctx, []string{g.name})
	if err != nil {
		return view{}, 0, err
	}
	if len(readings) != 1 || readings[0].Name != g.name {
		return view{}, 0, fmt.Errorf("AWS does not list Auto Scaling group %s", g.name)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.acceptLocked(readings[0], g.clock.Now())
	v = g.viewLocked()
	return v, readings[0].Desired, v.err
}

// lookForFailure reads the activities of a group that is short of instances.
func (g *group) lookForFailure(ctx context.Context) {
	g.mu.Lock()
	v, watch := g.viewLocked(), g.launches
	g.mu.Unlock()
	if v.err != nil || v.size.Unfilled() == 0 {
		return
	}
	// A group can stay short for days, and only its latest attempt matters.
	horizon := slices.MaxFunc([]time.Time{watch.horizon(), watch.newest.Add(-time.Second)}, time.Time.Compare)
	activities, err := g.client.Activities(ctx, g.name, horizon)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot read scaling activities, so a failed launch will show only as a timeout", "group", g.name)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.launches.since.Equal(watch.since) {
		return // A newer order was placed meanwhile.
	}
	g.launches.failure = nil
	if last, failed := asg.LastFailure(activities, horizon); failed {
		g.launches.failure, g.launches.newest = last.LaunchError(), last.Start
	}
}

package hpa

import "time"

// maxForecastSteps bounds the work for a long lead time and a short period.
const maxForecastSteps = 600

// rise is what it takes to play an autoscaler forward under today's metrics.
type rise struct {
	behavior behavior
	history  History
	proposal int32
	start    time.Time
	period   time.Duration
}

func (e *evaluation) riseTo(proposal int32, h History) *rise {
	return &rise{behavior: e.behavior, history: h, proposal: proposal, start: e.Now, period: e.period}
}

// Forecast is the count to plan nodes for: what the windows and policies will
// have allowed once lead has passed, if the load stays as it is. It goes past
// Desired only as far as Recommended, and is never below Current, since a
// forecast must not free a node.
func (d Decision) Forecast(lead time.Duration) int32 {
	planned := max(d.Current, d.Desired)
	c := d.rise
	if c == nil {
		return planned
	}
	period := max(c.period, lead/maxForecastSteps)
	replicas, h := d.Desired, c.history.Scaled(d.Current, d.Desired, c.start)
	for ahead := c.untilNextSync(period); ahead > 0 && ahead <= lead && replicas < d.Recommended; ahead += period {
		at := c.start.Add(ahead)
		s, next := c.behavior.apply(replicas, c.proposal, at, h)
		replicas, h = s.desired, next.Scaled(replicas, s.desired, at)
	}
	return max(planned, min(replicas, d.Recommended))
}

// untilNextSync takes the controller's phase from its last write.
func (c *rise) untilNextSync(period time.Duration) time.Duration {
	if !c.history.Written.isSet() {
		return period
	}
	return period - max(0, c.history.Written.age(c.start))%period
}

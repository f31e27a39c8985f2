package demand

import "time"

// longestBlip is as long as one sample of a slow metric lasts.
const longestBlip = time.Minute

// Climb follows an autoscaler whose metrics ask for more than it has set.
type Climb struct {
	// Lowest is the least that they have asked for Since.
	Since  time.Time `json:"since"`
	Lowest int32     `json:"lowest"`
	// Confirmed is the least that they asked for in the stretch before that.
	Confirmed int32 `json:"confirmed,omitempty"`
}

// lasting cuts a forecast down to what the metrics have asked for over a third of a boot. A
// spike that is over sooner would leave its nodes unused, while a climb that is slow enough
// to gain from a forecast loses little by the wait.
func (c *collector) lasting(o outlook, forecast int32, lead time.Duration, hasPast bool) int32 {
	d, key, now := o.decision, o.Autoscaler.Key(), c.state.Now
	certain := max(d.Current, d.Desired)
	if forecast <= certain || c.config.TrustMetrics || o.certainToClimb() {
		return forecast
	}
	climb, known := c.remembered.Climbs[key]
	switch {
	case !hasPast:
		climb = Climb{Since: now, Lowest: d.Recommended, Confirmed: d.Recommended}
	case !known || climb.Since.After(now):
		climb = Climb{Since: now, Lowest: d.Recommended}
	case now.Sub(climb.Since) >= min(lead/3, longestBlip):
		climb = Climb{Since: now, Lowest: d.Recommended, Confirmed: min(climb.Lowest, d.Recommended)}
	default:
		climb.Lowest = min(climb.Lowest, d.Recommended)
	}
	if c.demand.Climbs == nil {
		c.demand.Climbs = map[string]Climb{}
	}
	c.demand.Climbs[key] = climb
	return max(certain, min(forecast, climb.Confirmed))
}

// certainToClimb holds for an autoscaler with no behavior, which goes on to its highest
// recent recommendation whatever the metrics say next.
func (o outlook) certainToClimb() bool { return o.Autoscaler.Spec.Behavior == nil }

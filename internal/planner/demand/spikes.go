package demand

import "time"

// longestSpike is as long as one sample of a slow metric lasts.
const longestSpike = time.Minute

// Rise follows an autoscaler whose metrics ask for more than it has set.
type Rise struct {
	// Lowest is the least that they have asked for Since.
	Since  time.Time `json:"since"`
	Lowest int32     `json:"lowest"`
	// Confirmed is the least that they asked for in the stretch before that.
	Confirmed int32 `json:"confirmed,omitempty"`
}

// lasting cuts a forecast down to what the metrics have asked for over a third of a boot. A
// spike that is over sooner would leave its nodes unused, while a rise that is slow enough
// to gain from a forecast loses little by the wait.
func (c *collector) lasting(o outlook, forecast int32, lead time.Duration, hasPast bool) int32 {
	d, key, now := o.decision, o.Autoscaler.Key(), c.state.Now
	certain := max(d.Current, d.Desired)
	if forecast <= certain || c.config.TrustMetrics || o.certainToRise() {
		return forecast
	}
	rise, known := c.remembered.Rises[key]
	switch {
	case !hasPast:
		rise = Rise{Since: now, Lowest: d.Recommended, Confirmed: d.Recommended}
	case !known || rise.Since.After(now):
		rise = Rise{Since: now, Lowest: d.Recommended}
	case now.Sub(rise.Since) >= min(lead/3, longestSpike):
		rise = Rise{Since: now, Lowest: d.Recommended, Confirmed: min(rise.Lowest, d.Recommended)}
	default:
		rise.Lowest = min(rise.Lowest, d.Recommended)
	}
	if c.demand.Rises == nil {
		c.demand.Rises = map[string]Rise{}
	}
	c.demand.Rises[key] = rise
	return max(certain, min(forecast, rise.Confirmed))
}

// certainToRise holds for an autoscaler with no behavior, which goes on to its highest
// recent recommendation whatever the metrics say next.
func (o outlook) certainToRise() bool { return o.Autoscaler.Spec.Behavior == nil }

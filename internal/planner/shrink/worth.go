package shrink

import (
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
)

const (
	// A saving is expected to last as long again as its pods have run, within these bounds.
	shortestSaving, longestSaving = 2 * time.Hour, 24 * time.Hour
	// changingSaving is how long it lasts if an autoscaler is about to change those pods.
	changingSaving = 15 * time.Minute
	// drainTime is how long a drain is expected to take.
	drainTime = time.Minute
)

// worth is what a move saves, and what making it costs.
type worth struct {
	// before and after are by the hour.
	before, after float64
	evictions     int
	// price is paid once: for the evictions, the work that Jobs lose, and the time that old and new nodes both run.
	price float64
	lasts time.Duration
}

func (w worth) saving() float64 { return provision.RoundCost(w.before - w.after) }

func (s *search) worthOf(old unit, added []*provision.Slot) worth {
	var w worth
	var ages []time.Duration
	changing := false
	for _, c := range old {
		w.before += s.cost(c)
		for _, pod := range c.evict {
			age := s.State.Now.Sub(pod.CreationTimestamp.Time)
			ages = append(ages, age)
			changing = changing || len(s.changing) > 0 && s.changing[workloadKey{pod.Namespace, s.Workloads.Owner(pod)}]
			if started := pod.Status.StartTime; started != nil && s.jobOf(pod) != nil {
				w.price += s.prices.of(requestsOf(pod)) * max(0, s.State.Now.Sub(started.Time).Hours())
			}
		}
	}
	var boot time.Duration
	for _, slot := range added {
		w.after += slot.Offer.Group.Cost
		boot = max(boot, s.Assessment.Group(slot.Group).BootTime)
	}
	w.evictions, w.lasts = len(ages), longestSaving
	overlap := boot + drainTime*time.Duration(1+(len(old)-1)/max(1, s.config.Consolidation.DrainParallelism))
	w.price += float64(w.evictions)*s.config.Consolidation.EvictionCost + w.after*overlap.Hours()
	if slices.Sort(ages); changing {
		w.lasts = changingSaving
	} else if len(ages) > 0 {
		w.lasts = min(max(ages[len(ages)/2], shortestSaving), longestSaving).Truncate(time.Hour)
	}
	return w
}

// refusal says why a move that saves something is not worth making, or returns nil.
func (w worth) refusal(config Consolidation) *plan.Reason {
	switch {
	case w.saving() < config.MinSaving*w.before:
		return &plan.Reason{
			Check:   plan.CheckNotWorthMoving,
			Message: fmt.Sprintf("replacing it would save %.2g%% of its cost, and --consolidation-min-saving is %.3g%%", 100*w.saving()/w.before, 100*config.MinSaving),
			Remedy:  "lower --consolidation-min-saving",
		}
	case w.saving()*w.lasts.Hours() < w.price:
		return &plan.Reason{Check: plan.CheckNotWorthMoving, Message: "moving its pods " + w.String(), Remedy: "none is needed: the node is judged again as its pods age"}
	}
	return nil
}

func (w worth) String() string {
	lasts := fmt.Sprintf("%.0fh", w.lasts.Hours())
	if w.lasts < time.Hour {
		lasts = fmt.Sprintf("%.0fm", w.lasts.Minutes())
	}
	return fmt.Sprintf("saves %.4g of %.4g an hour for an expected %s, and costs %.2g once, with %s",
		w.saving(), w.before, lasts, w.price, words.Count(w.evictions, "eviction"))
}

// prices are what a millicore and a byte cost by the hour on well-filled nodes of the cheapest kinds.
// They only rank nodes, so they leave out every other resource and rule.
type prices struct{ cpu, memory float64 }

func (p prices) of(a Amounts) float64 { return p.cpu*float64(a.CPU) + p.memory*float64(a.Memory) }

// pricesFor finds the prices that value the load highest, of those at which no node's room is worth more than the node.
func pricesFor(load Amounts, groups []*provision.Group) (best prices) {
	const steps = 32
	for i := range steps + 1 {
		share := float64(i) / steps
		mix := prices{share / float64(max(1, load.CPU)), (1 - share) / float64(max(1, load.Memory))}
		scale := math.Inf(1)
		for _, group := range groups {
			if len(group.Offers) > 0 && group.Cost > 0 {
				if room := mix.of(amountsOf(group.Offers[0].Free)); room > 0 {
					scale = min(scale, group.Cost/room)
				}
			}
		}
		if p := (prices{mix.cpu * scale, mix.memory * scale}); !math.IsInf(scale, 1) && p.of(load) > best.of(load) {
			best = p
		}
	}
	return best
}

// waste is how much more a node costs than its pods need to. Accelerators in use are taken to be worth their share of it.
func (s *search) waste(c *candidate) float64 {
	needed := s.prices.of(s.loads[c])
	if gpu := cluster.AcceleratorOf(c.node); gpu != "" {
		needed = max(needed, s.cost(c)*shareOf(c, gpu))
	}
	return s.cost(c) - needed
}

func shareOf(c *candidate, name corev1.ResourceName) float64 {
	return float64(c.simulated.Requested(name)) / float64(max(1, c.simulated.Allocatable(name)))
}

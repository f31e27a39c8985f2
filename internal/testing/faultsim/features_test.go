package faultsim

import (
	"hash/fnv"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// feature is a setting or a kind of object that some seeds have, with its own invariants.
type feature struct {
	name string
	// oneIn is how rare the seeds that have it are.
	oneIn int
	// begin runs once the world is populated. Its dice are its own, so it changes no other seed's story.
	begin func(s *simulation, dice *rand.Rand)
	// safeguards run with this feature and with no other that is optional.
	safeguards map[string]sabotage
}

func features() []feature {
	return []feature{
		buffers(),
		drainOrders(),
		flawedNodes(),
		surges(),
		gangs(),
		provisioningRequests(),
		consolidation(),
	}
}

// hooks are how a feature takes part in a run. All run under the world's lock.
type hooks struct {
	// onSend sees every call as it leaves.
	onSend []func(worldtest.Call)
	// onWrite sees a write just before it takes effect, and onStep the world after each step.
	onWrite []func(worldtest.Call)
	onStep  []func()
	// excuses say that an order is meant although every pod has room, as a replacement's is.
	excuses []func(worldtest.Call) bool
	// demands return further pods that wanted room in a state, unless it is not known which did.
	demands []func(*cluster.State) (pods []*corev1.Pod, known bool)
}

func (s *simulation) beginFeatures() {
	for _, f := range features() {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(f.name))
		dice := rand.New(rand.NewPCG(s.seed, hash.Sum64()))
		if drawn := dice.IntN(f.oneIn) == 0; f.oneIn == 1 || f.name == s.sabotage.feature || drawn && s.sabotage.breaks == "" {
			s.note("this seed has %s", f.name)
			s.counts[f.name]++
			f.begin(s, dice)
		}
	}
}

func featureSafeguards() map[string]sabotage {
	all := map[string]sabotage{}
	for _, f := range features() {
		for name, sabotage := range f.safeguards {
			sabotage.feature = f.name
			all[name] = sabotage
		}
	}
	return all
}

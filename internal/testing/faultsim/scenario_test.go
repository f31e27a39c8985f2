package faultsim

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

const (
	// stormTime is how long faults and changes of load go on.
	stormTime = 8 * time.Minute
	// quietTime is how long everything must then stay right, and settleTime how long it has to get there.
	quietTime  = 3 * time.Minute
	settleTime = 30 * time.Minute

	maxReplicas    = 12
	minAutoscaled  = 1
	loadPerReplica = 10
)

// options shortens the waits, so that a few virtual minutes hold several of each.
func options(random *rand.Rand) controller.Options {
	o := controller.DefaultOptions()
	o.Routes.Address = ""
	o.ScanInterval, o.CloudTimeout, o.PlanningBudget = 20*time.Second, 10*time.Second, 0
	o.BatchPause, o.MaxBatchPause = 900*time.Millisecond, 9100*time.Millisecond
	o.WriteStatus = random.IntN(8) == 0
	o.Drain.MaxDrains, o.Drain.Cordon, o.Drain.MaxEvictionTime = 1+random.IntN(3), random.IntN(4) > 0, 30*time.Second
	groups, shrink := &o.Planner.Groups, &o.Planner.Shrink
	groups.MaxNodeProvisionTime, groups.MaxNodeStartupTime = 3*time.Minute, 3*time.Minute
	groups.InitialBackoff, groups.MaxBackoff = time.Minute, 2*time.Minute
	shrink.UnneededTime, shrink.UnreadyTime = 40*time.Second, time.Minute
	shrink.DelayAfterAdd, shrink.DelayAfterFailure, shrink.RecheckTimeout = 40*time.Second, 20*time.Second, 40*time.Second
	return o
}

func autoscalerConfig() hpa.Config {
	config := hpa.DefaultConfig()
	config.Mode, config.SyncPeriod, config.DownscaleStabilization = hpa.ModeDrive, 30*time.Second, time.Minute
	return config
}

// populate makes a few small cheap groups, one dear group with room for everything, and the workloads.
func (s *simulation) populate() {
	s.SchedulerLag = 3 * time.Second
	cheap := 1 + s.random.IntN(2)
	for i := range cheap + 1 {
		g := s.AddGroup(fmt.Sprintf("g%d", i), s.random.IntN(4))
		g.Price, g.BootTime = float64(1+i), s.between(10*time.Second, time.Minute)
		g.Min, g.Max = s.random.IntN(g.Target()+1)/2, max(g.Target(), 1+s.random.IntN(5))
		if i == cheap {
			g.Max = 40
		}
	}
	if s.random.IntN(2) == 0 {
		s.AddDaemonSet()
	}
	for i := range 1 + s.random.IntN(3) {
		workload := s.AddWorkload(fmt.Sprintf("w%d", i), s.random.Int32N(maxReplicas/2))
		workload.StopTime, workload.MinAvailable = s.between(time.Second, 25*time.Second), s.random.IntN(2)*s.random.IntN(6)
	}
	if s.random.IntN(4) == 0 {
		s.autoscale(s.Workloads[0])
	}
	s.Step()
}

func (s *simulation) autoscale(workload *worldtest.Workload) {
	s.autoscaled, s.load = workload, loadPerReplica
	s.Scale(workload, minAutoscaled)
	a := hpa.FromHPA(&autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: fixture.Meta(hpa.NativeKind, workload.Name),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: workload.Name},
			MinReplicas:    new(int32(minAutoscaled)), MaxReplicas: maxReplicas,
			Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{
				Metric: autoscalingv2.MetricIdentifier{Name: "queue"},
				Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(loadPerReplica, resource.DecimalSI)},
			}}},
		},
	})
	s.Autoscalers = []*hpa.Autoscaler{a}
	s.Metric = s.trueMetric
}

func (s *simulation) trueMetric() (string, time.Duration, bool) { return strconv.Itoa(s.load), 0, true }

// changeLoad sends one workload far up or down.
func (s *simulation) changeLoad() {
	workload, replicas := pick(s.random, s.Workloads), s.random.IntN(3)
	if s.random.IntN(2) == 0 {
		replicas = maxReplicas - s.random.IntN(6)
	}
	s.note("the load of %s calls for %d replicas", workload.Name, replicas)
	if workload == s.autoscaled {
		s.load = replicas * loadPerReplica
		return
	}
	s.Scale(workload, int32(replicas))
}

func (s *simulation) between(shortest, longest time.Duration) time.Duration {
	return between(s.random, shortest, longest)
}

func between(random *rand.Rand, shortest, longest time.Duration) time.Duration {
	return shortest + time.Duration(random.Int64N(int64(longest-shortest)))
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

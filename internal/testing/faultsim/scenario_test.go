package faultsim

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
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
	// savingTime is how much longer it has whenever the cluster gets cheaper than ever, since a budget of one node makes for a long way down.
	savingTime = 8 * time.Minute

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
	o.WriteStatus = random.IntN(16) == 0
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

// populate makes a few small cheap groups, dear ones with room for everything in
// every zone, and the workloads. A third of the seeds have one size of pod and of
// node and no rules, so that the nodes that they need are known exactly.
func (s *simulation) populate() {
	s.SchedulerLag, s.IgnoreSoftTaints = 3*time.Second, s.random.IntN(2) == 0
	s.uniform = s.sabotage.uniform || s.random.IntN(3) == 0
	zones := []string{"a", "b", "c"}[:1+s.random.IntN(3)]
	if s.uniform {
		zones = zones[:1]
	}
	s.Add(fixture.StorageClass("zonal").Default())
	for range 1 + s.random.IntN(2) {
		s.addGroup(s.random.IntN(4), zones[s.random.IntN(len(zones)):]...).Max += s.random.IntN(5)
	}
	for _, zone := range zones {
		s.addGroup(s.random.IntN(4)/len(zones), zone).Max = 60
	}
	if s.random.IntN(2) == 0 {
		s.AddDaemonSet()
	}
	for i := range 1 + s.random.IntN(3) {
		workload := s.addWorkload(fmt.Sprintf("w%d", i), s.random.Int32N(maxReplicas/2), i > 0)
		workload.StartTime, workload.StopTime = s.between(0, 10*time.Second), s.between(time.Second, 25*time.Second)
		workload.MinAvailable = s.random.IntN(2) * s.random.IntN(6)
	}
	if s.random.IntN(4) == 0 {
		s.autoscale(s.Workloads[0])
	}
	s.Step()
}

// addGroup makes each group dearer for its size than the one before.
func (s *simulation) addGroup(nodes int, zones ...string) *worldtest.Group {
	cores := 4
	if !s.uniform {
		cores = pick(s.random, []int{2, 4, 4, 8})
	}
	declared := fixture.Group(fmt.Sprintf("g%d", len(s.Groups)), fmt.Sprintf("%d100m", cores), "16Gi").Attach(3)
	if len(zones) == 1 {
		declared, zones = declared.Zone(zones[0]), nil
	}
	g := s.AddGroupOf(declared, nodes, zones...)
	g.Price, g.BootTime = float64(len(s.Groups)*cores), s.between(10*time.Second, time.Minute)
	g.Min, g.Max = s.random.IntN(nodes+1)/2, max(nodes, 1)
	s.note("group %s has %d nodes of %d cores, in zones %v%v", g.Name, nodes, cores, declared.Template.Node.Labels[corev1.LabelTopologyZone], zones)
	return g
}

// rule is a constraint that a workload's pods may have.
type rule struct {
	name  string
	apply func(pod fixture.PodBuilder, app string)
}

func rules() []rule {
	return []rule{
		{"no rule", func(fixture.PodBuilder, string) {}},
		{"a spread over zones", func(pod fixture.PodBuilder, app string) { pod.Spread(corev1.LabelTopologyZone, app) }},
		{"a spread over hosts", func(pod fixture.PodBuilder, app string) { pod.Spread(corev1.LabelHostname, app) }},
		{"a host each", func(pod fixture.PodBuilder, app string) { pod.Avoid(corev1.LabelHostname, app) }},
		{"one zone for all", func(pod fixture.PodBuilder, app string) {
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
			}}}}
		}},
	}
}

func (s *simulation) addWorkload(name string, replicas int32, mayHaveVolumes bool) *worldtest.Workload {
	if s.uniform {
		return s.AddWorkload(name, replicas)
	}
	cpu, rule := pick(s.random, []string{"250m", "500m", "1", "1500m", "2"}), pick(s.random, rules())
	pod := fixture.Template(cpu, "1Gi")
	if mayHaveVolumes && s.random.IntN(3) == 0 {
		s.note("%s has %d pods of %s cpu, with a volume each", name, replicas, cpu)
		set := fixture.StatefulSet(name, replicas, pod).Volume("data", "")
		set.Spec.PodManagementPolicy = pick(s.random, []appsv1.PodManagementPolicyType{appsv1.ParallelPodManagement, appsv1.OrderedReadyPodManagement})
		return s.AddWorkloadOf(cluster.KindStatefulSet, name, set)
	}
	s.note("%s has %d pods of %s cpu, with %s", name, replicas, cpu, rule.name)
	rule.apply(pod, name)
	return s.AddWorkloadOf(cluster.KindReplicaSet, name, fixture.ReplicaSet(name, replicas, pod))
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
	if workload.Kind == cluster.KindDeployment && replicas > 2 {
		// It is there to surge, which takes a single replica.
		replicas = 1
	}
	s.note("the load of %s calls for %d replicas", workload.Name, replicas)
	s.disturb(0)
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

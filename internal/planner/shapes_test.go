package planner

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// manyGroups has so many groups of different shapes and prices, and Deployments of different sizes.
func manyGroups(groups, maxSize, deployments int) *cluster.State {
	random := rand.New(rand.NewPCG(1, 1))
	return fixture.State(fixture.Times(groups, func(i int) fixture.Part {
		cores, perCore := 2<<random.IntN(5), 2+random.IntN(7)
		price := float64(cores) * (0.032 + 0.004*float64(perCore)) * (0.9 + 0.2*random.Float64())
		return fixture.Group(fmt.Sprint("g", i), fmt.Sprint(cores), fmt.Sprint(cores*perCore, "Gi")).Zone("abc"[i%3:][:1]).Size(0, maxSize).Price(price)
	}), fixture.Times(deployments, func(i int) fixture.Part {
		cpu := 100 + random.IntN(1400)
		return fixture.Deployment(fmt.Sprint("app", i), 1+random.Int32N(5), fixture.Template(fmt.Sprint(cpu, "m"), fmt.Sprint(cpu*(1+random.IntN(8)), "Mi")))
	}), fixture.Edit(func(s *cluster.State) { s.ExpanderPriorities = "10: ['g1.*']\n5: ['.*']" }))
}

// tenants gives each of n tenants a node with one pod on it, and three more pods of which one fits there.
func tenants(n int, shared fixture.Part, each func(tenant string, node fixture.NodeBuilder) (fixture.Part, rule)) *cluster.State {
	return fixture.State(shared, fixture.Times(n, func(i int) fixture.Part {
		tenant := fmt.Sprint("t", i)
		node := fixture.Node(tenant, "2", "16Gi")
		own, change := each(tenant, node)
		pod := func(j int) fixture.PodBuilder {
			return change(fixture.Pod(fmt.Sprint(tenant, "-", j)).Requests("700m", fmt.Sprint(500+i, "Mi")).Label("app", "web").Label("tenant", tenant))
		}
		all := of(own, node, pod(0).On(tenant), pod(1), pod(2), pod(3))
		return fixture.Times(len(all), func(j int) fixture.Part { return all[j] })
	}))
}

func keepingAwayFrom(term corev1.PodAffinityTerm) rule {
	return func(b fixture.PodBuilder) fixture.PodBuilder {
		b.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}}
		return b
	}
}

func nothing() fixture.Part { return fixture.Edit(func(*cluster.State) {}) }

func taintedTeams(n int) *cluster.State {
	return tenants(n, nothing(), func(team string, node fixture.NodeBuilder) (fixture.Part, rule) {
		node.In(team).Taint("team", team)
		return fixture.Group(team, "2", "16Gi").Taint("team", team).Target(1), func(b fixture.PodBuilder) fixture.PodBuilder {
			b.Spec.Tolerations = []corev1.Toleration{{Key: "team", Value: team}}
			return b
		}
	})
}

func exclusiveTenants(n int) *cluster.State {
	return tenants(n, fixture.Group("a", "4", "16Gi").Size(0, 1000), func(tenant string, _ fixture.NodeBuilder) (fixture.Part, rule) {
		others := metav1.LabelSelectorRequirement{Key: "tenant", Operator: metav1.LabelSelectorOpNotIn, Values: []string{tenant}}
		return nothing(), keepingAwayFrom(corev1.PodAffinityTerm{
			TopologyKey: byHost, LabelSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{others}},
		})
	})
}

func selectedNamespaces(n int) *cluster.State {
	return tenants(n, fixture.Group("a", "16", "64Gi").Size(0, 1000), func(tenant string, _ fixture.NodeBuilder) (fixture.Part, rule) {
		labels := map[string]string{"tenant": tenant}
		apart := keepingAwayFrom(corev1.PodAffinityTerm{
			TopologyKey: byHost, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}, NamespaceSelector: &metav1.LabelSelector{MatchLabels: labels},
		})
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tenant, Labels: labels}}
		return fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.Namespaces, namespace) }), func(b fixture.PodBuilder) fixture.PodBuilder {
			b.Namespace = tenant
			return apart(b)
		}
	})
}

// guardedTenants gives each tenant a budget that selects by expressions, over pods on nodes that could be drained.
func guardedTenants(n int) *cluster.State {
	return fixture.State(fixture.Group("a", "4", "16Gi").Size(0, n).Target(n), fixture.Times(n, func(i int) fixture.Part {
		tenant, next := fmt.Sprint("t", i), fmt.Sprint("t", (i+1)%n)
		budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: tenant}}
		budget.Spec = policyv1.PodDisruptionBudgetSpec{MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{tenant, tenant + "-canary"}}, {Key: "batch", Operator: metav1.LabelSelectorOpDoesNotExist},
		}}}
		all := of(fixture.Node(tenant, "4", "16Gi").In("a"), fixture.Deployment(tenant, 4, fixture.Template("400m", "1Gi")).PodsOn(tenant, tenant, next, next),
			fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.PodDisruptionBudgets, budget) }))
		return fixture.Times(len(all), func(j int) fixture.Part { return all[j] })
	}))
}

// cpuTime is the process's, which other work on the machine does not inflate.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func reportCPU(b *testing.B, since time.Duration) {
	b.ReportMetric((cpuTime(b)-since).Seconds()*1000/float64(b.N), "cpu-ms/op")
}

func benchmarkPlan(b *testing.B, state *cluster.State, config Config) {
	defer reportCPU(b, cpuTime(b))
	for b.Loop() {
		p, _ := Decide(state, Memory{}, config)
		b.ReportMetric(float64(len(p.Unplaced)), "unplaced")
		b.ReportMetric(p.Cost.AddedHourly, "cost")
		b.ReportMetric(float64(len(p.ScaleDowns)), "removals")
	}
}

// BenchmarkShapes plans inputs in which every tenant has a rule of its own, at two sizes.
func BenchmarkShapes(b *testing.B) {
	for name, state := range map[string]func(int) *cluster.State{"teams": taintedTeams, "not-in": exclusiveTenants, "namespaces": selectedNamespaces, "budgets": guardedTenants} {
		for _, size := range []int{100, 1000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) { benchmarkPlan(b, state(size), DefaultConfig()) })
		}
	}
}

// BenchmarkExpanders has 300 groups, which are either roomy or so small that most are needed.
func BenchmarkExpanders(b *testing.B) {
	for _, maxSize := range []int{1000, 1} {
		for _, chain := range []string{"", "least-waste", "most-pods", "least-nodes", "price", "priority,least-waste", "random"} {
			b.Run(fmt.Sprint("max=", maxSize, "/", chain), func(b *testing.B) {
				config := DefaultConfig()
				config.Grow.Expanders, _ = provision.ParseExpanders(chain)
				benchmarkPlan(b, manyGroups(300, maxSize, 1000), config)
			})
		}
	}
}

// BenchmarkBudget reports how far past its budget a plan ends, in CPU time, that needs many times as long.
func BenchmarkBudget(b *testing.B) {
	const budget = time.Second
	for name, maxSize := range map[string]int{"placed": 1000, "refused": 0} {
		b.Run(name, func(b *testing.B) {
			state, config := manyGroups(1000, maxSize, 10000), DefaultConfig()
			config.Grow.Expanders = []provision.Expander{provision.LeastWaste}
			for b.Loop() {
				start := cpuTime(b)
				config.OutOfTime = func() bool { return cpuTime(b)-start > budget }
				p, _ := Decide(state, Memory{}, config)
				b.ReportMetric((cpuTime(b) - start - budget).Seconds(), "s-over")
				b.ReportMetric(float64(len(p.Placements)), "placed")
			}
		})
	}
}

func TestTenantsWithRulesOfTheirOwnGetTheRightNodes(t *testing.T) {
	for name, c := range map[string]struct {
		state *cluster.State
		added int
	}{"teams": {taintedTeams(12), 12}, "not-in": {exclusiveTenants(12), 12}, "namespaces": {selectedNamespaces(12), 2}} {
		t.Run(name, func(t *testing.T) {
			p, added := firstPlan(c.state), 0
			for _, up := range p.ScaleUps {
				added += up.Add
			}
			if added < c.added || added > c.added+1 || len(p.Unplaced) > 0 {
				t.Errorf("%d nodes are added, want %d; %d pods are unplaced", added, c.added, len(p.Unplaced))
			}
			newReplay(t, c.state).placeAll(p)
		})
	}
}

func TestAPlanThatIsOutOfTimeStillOrdersWhatItLookedAt(t *testing.T) {
	for _, looks := range []int{0, 50, 700} {
		config, left := DefaultConfig(), looks
		config.Grow.Expanders = []provision.Expander{provision.LeastWaste}
		config.OutOfTime = func() bool { left--; return left < 0 }
		p, _ := Decide(manyGroups(20, 1000, 600), Memory{}, config)
		if len(p.ScaleUps) == 0 {
			t.Errorf("after %d looks at the time, nothing is ordered", looks)
		}
		for _, u := range p.Unplaced {
			if u.Reasons[0].Check != plan.CheckTimeBudget {
				t.Fatalf("after %d looks at the time, %s has the reason %+v", looks, u.Pod, u.Reasons[0])
			}
		}
	}
}

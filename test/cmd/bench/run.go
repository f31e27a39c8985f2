package main

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

// runLimit is long because a peer can take minutes over one loop.
const runLimit = 15 * time.Minute

// The programs' names.
const (
	tandem = "tandem"
	// steered is Tandem with --steer-pods, and with --consolidate where the load falls.
	steered           = "steered"
	clusterAutoscaler = "ca"
	karpenter         = "karpenter"
)

type program struct {
	name, binary string
	// source is the folder that has its CRDs.
	source string
}

type bench struct {
	settings
	table table
}

func (b *bench) wants(workloads ...string) bool {
	return slices.ContainsFunc(workloads, func(name string) bool { return slices.Contains(b.workloads, name) })
}

func (b *bench) only(names ...string) []program {
	return slices.DeleteFunc(slices.Clone(b.programs), func(p program) bool { return !slices.Contains(names, p.name) })
}

// trial is one run of one program.
type trial struct {
	*harness.Cluster
	t        harness.T
	program  program
	workload *workloadgen.Workload
	// shrinks shortens the program's timers for scale-down.
	shrinks bool
	record  func(measure, float64)

	fleet   fleet
	history *harness.PodHistory
	// cloud and process are nil for Karpenter, which is its own cloud.
	cloud   *harness.Cloud
	process *harness.Autoscaler
}

// fleet is the machines that a program has bought.
type fleet interface {
	orders() []fakecloud.Call
	// sizes counts those that stand or are on their way, by group.
	sizes() map[string]int
}

// repeat lets the programs take turns, so that a slow spell of the machine falls on all.
func (b *bench) repeat(t harness.T, name string, programs []program, body func(*trial)) {
	for run := range b.runs {
		for _, p := range programs {
			harness.Scope(t, func(t harness.T) {
				body(&trial{t: t, program: p, record: func(m measure, value float64) {
					t.Logf("%s, run %d, %s: %s: %s", name, run+1, p.name, m.name, m.format(value))
					b.table.add(name, m, p, value)
				}})
			})
		}
	}
}

// start runs the program on a fresh cloud, and in a fresh namespace so that it
// finds nothing that an earlier run saved.
func (r *trial) start(stock fakecloud.Stock, boot time.Duration) {
	if r.program.name == karpenter {
		r.startKarpenter(boot)
		return
	}
	var groups []fakecloud.Group
	for _, g := range r.workload.Groups {
		groups = append(groups, fakecloud.Group{
			Name: g.Name, MaxSize: g.Spec.MaxSize, HourlyPrice: *g.Spec.HourlyPrice, Shape: *g.Spec.Template,
			Stock: stock, BootTime: boot,
		})
	}
	r.cloud, r.fleet = r.StartCloud(groups...), nodeGroups{r}
	for _, node := range r.workload.Nodes {
		r.cloud.Adopt(node.Labels[workloadgen.GroupLabel], node)
	}
	home, err := r.Client.CoreV1().Namespaces().Create(r.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "run-"}}, metav1.CreateOptions{})
	harness.Must(r.t, err)
	r.process = r.RunTandem(harness.Launch{Binary: r.program.binary, Cloud: r.cloud}, append(r.flags(), "--namespace="+home.Name)...)
}

func (r *trial) flags() []string {
	flags := []string{"--leader-elect=false", "--scan-interval=1s"}
	if r.shrinks {
		flags = append(flags, "--scale-down-unneeded-time="+shrinkAfter.String(), "--scale-down-delay-after-add="+shrinkAfter.String(), "--max-drain-parallelism=10")
	}
	if r.program.name == steered {
		flags = append(flags, "--steer-pods")
	}
	if r.program.name == steered && r.shrinks {
		flags = append(flags, "--consolidate", "--disruption-budget=nodes=100%")
	}
	return flags
}

// nodeGroups is the fleet in the fake cloud.
type nodeGroups struct{ *trial }

func (g nodeGroups) orders() []fakecloud.Call { return g.cloud.Orders() }

func (g nodeGroups) sizes() map[string]int {
	sizes := map[string]int{}
	for _, group := range g.workload.Groups {
		sizes[group.Name] = g.cloud.Target(group.Name)
	}
	return sizes
}

// ordered adds up the orders that the cloud accepted, by group.
func ordered(orders []fakecloud.Call) map[string]int {
	sizes := map[string]int{}
	for _, order := range orders {
		if order.Err == nil {
			sizes[order.Group] += order.Delta
		}
	}
	return sizes
}

func (r *trial) costOverBound(sizes map[string]int) float64 {
	var cost float64
	for _, g := range r.workload.Groups {
		cost += float64(sizes[g.Name]) * *g.Spec.HourlyPrice
	}
	bound, err := lowerBound(r.workload)
	harness.Must(r.t, err)
	return cost / bound
}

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

// runLimit is long because the peer can take minutes over one loop.
const runLimit = 15 * time.Minute

type program struct{ name, binary string }

type bench struct {
	settings
	programs []program
	table    table
}

func (b *bench) wants(workloads ...string) bool {
	return slices.ContainsFunc(workloads, func(name string) bool { return slices.Contains(b.workloads, name) })
}

// trial is one run of one program.
type trial struct {
	*harness.Cluster
	t        harness.T
	program  program
	workload *workloadgen.Workload
	cloud    *harness.Cloud
	process  *harness.Autoscaler
	record   func(measure, float64)
}

// repeat lets the programs take turns, so that a slow spell of the machine falls on both.
func (b *bench) repeat(t harness.T, c *harness.Cluster, name string, w *workloadgen.Workload, body func(*trial)) {
	for run := range b.runs {
		for _, p := range b.programs {
			harness.Scope(t, func(t harness.T) {
				body(&trial{Cluster: c.In(t), t: t, program: p, workload: w, record: func(m measure, value float64) {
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
	var groups []fakecloud.Group
	for _, g := range r.workload.Groups {
		groups = append(groups, fakecloud.Group{
			Name: g.Name, MaxSize: g.Spec.MaxSize, HourlyPrice: *g.Spec.HourlyPrice, Shape: *g.Spec.Template,
			Stock: stock, BootTime: boot,
		})
	}
	r.cloud = r.StartCloud(groups...)
	for _, node := range r.workload.Nodes {
		r.cloud.Adopt(node.Labels[workloadgen.GroupLabel], node)
	}
	home, err := r.Client.CoreV1().Namespaces().Create(r.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "run-"}}, metav1.CreateOptions{})
	harness.Must(r.t, err)
	r.process = r.RunTandem(harness.Launch{Binary: r.program.binary, Cloud: r.cloud},
		"--namespace="+home.Name, "--leader-elect=false", "--scan-interval=1s")
}

// costOverBound prices the orders that the cloud accepted.
func (r *trial) costOverBound(orders []fakecloud.Call) float64 {
	var cost float64
	for _, g := range r.workload.Groups {
		for _, order := range orders {
			if order.Group == g.Name && order.Err == nil {
				cost += float64(order.Delta) * *g.Spec.HourlyPrice
			}
		}
	}
	bound, err := lowerBound(r.workload)
	harness.Must(r.t, err)
	return cost / bound
}

package promises

import (
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/replicas"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/internal/testing/golden"
)

// collectors keeps what is registered, since a registry shows only the metrics that have a series.
type collectors struct {
	prometheus.Registerer
	all []prometheus.Collector
}

func (c *collectors) Register(collector prometheus.Collector) error {
	c.all = append(c.all, collector)
	return nil
}

// describe sends what the collectors declare, and what they collect without declaring it.
func (c *collectors) describe(out chan<- *prometheus.Desc) {
	defer close(out)
	for _, collector := range c.all {
		collector.Describe(out)
		prometheus.DescribeByCollect(collector, out)
	}
}

func TestMetricsAndTheirLabelsStay(t *testing.T) {
	registered := &collectors{}
	loop, err := telemetry.New(registered, telemetry.Config{PerGroup: true})
	if err != nil {
		t.Fatal(err)
	}
	loop.Observe(&cluster.State{}, &plan.Plan{
		Cost: plan.Cost{Priced: true}, NodeGroups: []plan.NodeGroup{{}}, Findings: []plan.Finding{{}},
		Unplaced: []plan.Unplaced{{}}, KeptNodes: []plan.KeptNode{{Reasons: []plan.Reason{{}}}},
	})
	tally := &telemetry.TallyGauges{}
	tally.Store(&plan.Tally{Priced: true})
	registered.all = append(registered.all, tally)
	if _, err := telemetry.NewSteering(registered); err != nil {
		t.Fatal(err)
	}
	api, err := metrics.NewClient(&rest.Config{Host: "127.0.0.1:1"})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := replicas.New(replicas.Options{}, replicas.Dependencies{API: api, Registry: registered}); err != nil {
		t.Fatal(err)
	}

	descriptions := make(chan *prometheus.Desc)
	go registered.describe(descriptions)
	// A Desc tells its name and labels only through its String.
	parts := regexp.MustCompile(`fqName: "(\w+)".* constLabels: \{(.*)\}, variableLabels: \{(.*)\}\}$`)
	var names []string
	for description := range descriptions {
		match := parts.FindStringSubmatch(description.String())
		if match == nil {
			t.Fatalf("cannot read %s", description)
		}
		names = append(names, match[1])
		for pair := range strings.SplitSeq(match[2]+","+match[3], ",") {
			if label, _, _ := strings.Cut(pair, "="); label != "" {
				names = append(names, match[1]+"{"+label+"}")
			}
		}
	}
	golden.Keeps(t, "testdata/metrics.txt", names)
}

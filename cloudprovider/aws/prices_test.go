package aws

import (
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
)

func priceOf(t *testing.T, g *group) float64 {
	t.Helper()
	price, err := g.HourlyPrice(t.Context())
	must(t, err)
	return price
}

func eksTags() map[string]string {
	return map[string]string{"eks:cluster-name": "shop", "eks:nodegroup-name": "db"}
}

func TestPrices(t *testing.T) {
	allSpot := element("OnDemandPercentageAboveBaseCapacity", 0)
	large, xlarge := override("m5.large", 0), override("m5.xlarge", 0)
	for name, c := range map[string]struct {
		group fakeGroup
		want  float64
	}{
		"on demand":                 {fakeGroup{}, 0.096},
		"spot, averaged over zones": {fakeGroup{zones: []string{zoneB}, launches: mixed(allSpot, large)}, 0.04},
		"managed spot group":        {fakeGroup{tags: eksTags()}, 0.03},
		"within the on-demand base": {fakeGroup{launches: mixed(allSpot+element("OnDemandBaseCapacity", 2), large)}, 0.096},
		"first by priority":         {fakeGroup{launches: mixed(element("OnDemandAllocationStrategy", "prioritized"), xlarge, large)}, 0.192},
		"cheapest by weight":        {fakeGroup{launches: mixed("", override("m5.large", 1), override("c5.xlarge", 2))}, 0.085},
	} {
		t.Run(name, func(t *testing.T) {
			c.group.name = "web"
			_, g := newFake(t, &c.group).open()
			equal(t, "price", priceOf(t, g), c.want)
		})
	}
}

func TestPricesAreCached(t *testing.T) {
	f := newFake(t, &fakeGroup{name: "web", launches: mixed(element("OnDemandPercentageAboveBaseCapacity", 50), override("m5.large", 0))})
	p, _ := f.open()
	for range 4 {
		f.loop(p, 5*time.Minute)
	}
	equal(t, "on-demand and spot calls in 20 minutes", []int{f.calls[getProducts], f.calls[describeSpot]}, []int{1, 2})
}

func TestPriceFileBeatsAWS(t *testing.T) {
	f := newFake(t, &fakeGroup{name: "reserved"}, &fakeGroup{name: "plain"}, &fakeGroup{name: "spot", tags: eksTags()})
	config := discovering("managed")
	config.PriceFile = writeFile(t, "groups: {reserved: 0.01}\nonDemand: {m5.large: 0.07}\nspot: {m5.large: 0.02}\n")
	p := f.provider(config)
	f.loop(p, 0)
	for name, want := range map[string]float64{"reserved": 0.01, "plain": 0.07, "spot": 0.02} {
		equal(t, name, priceOf(t, groupOf(t, p, name)), want)
	}
	equal(t, "calls for prices", f.calls[getProducts]+f.calls[describeSpot], 0)
}

func TestWithoutRightsToPricesOneLineSaysSo(t *testing.T) {
	f := newFake(t, manyGroups(3, 0)...)
	f.allowed = clusterAutoscalerPolicy()
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
	p := f.provider(discovering("managed"))
	for range 3 {
		must(t, p.Refresh(klog.NewContext(t.Context(), logger)))
		f.clock.Step(time.Hour)
	}
	_, err := groupOf(t, p, "pool-0").HourlyPrice(t.Context())
	equal(t, "no price", errors.Is(err, cloudprovider.ErrNotImplemented), true)
	log := logger.GetSink().(ktesting.Underlier).GetBuffer().String()
	equal(t, "lines in "+log, strings.Count(log, "size stands in for its cost"), 1)
}

func TestGovCloudIsNotAskedForAPriceList(t *testing.T) {
	f := newFake(t, &fakeGroup{name: "web"}, &fakeGroup{name: "spot", launches: mixed(element("OnDemandPercentageAboveBaseCapacity", 0), override("m5.large", 0))})
	t.Setenv("AWS_REGION", "us-gov-west-1")
	p, onDemand := f.open()
	equal(t, "calls for list prices and spot prices", []int{f.calls[getProducts], f.calls[describeSpot]}, []int{0, 1})
	equal(t, "spot", []bool{cluster.IsSpot(templateOf(t, onDemand).Node), cluster.IsSpot(templateOf(t, groupOf(t, p, "spot")).Node)}, []bool{false, true})
}

package planner

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

type growthCase struct {
	parts     []fixture.Part
	expanders []provision.Expander
	// want is the orders, unless cost is given.
	want     additions
	cost     float64
	unplaced int
}

func checkGrowth(t *testing.T, cases map[string]growthCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := planWith(func(config *grow.Config) { config.Expanders = c.expanders }, c.parts...)
			if c.cost == 0 {
				wantGrowth(t, p, c.want, c.unplaced)
			} else if p.Cost.AddedHourly != c.cost || len(p.Unplaced) != c.unplaced {
				t.Errorf("%v costs %v and leaves %d pods, want %v and %d", additionsOf(p), p.Cost.AddedHourly, len(p.Unplaced), c.cost, c.unplaced)
			}
			if c.expanders == nil {
				newReplay(t, fixture.State(c.parts...)).placeAll(p)
			}
		})
	}
}

func of(parts ...fixture.Part) []fixture.Part { return parts }

func zonal(zone, cpu string, price float64) fixture.GroupBuilder {
	return fixture.Group(zone, cpu, "64Gi").Zone(zone).Price(price)
}

func fullNodeIn(zone string) fixture.Part { return fixture.Node("full-"+zone, "0", "1Gi").Zone(zone) }

func labelled(app string) rule {
	return func(b fixture.PodBuilder) fixture.PodBuilder { return b.Label("app", app) }
}

func minDomains(n int32) rule {
	return func(b fixture.PodBuilder) fixture.PodBuilder {
		b.Spec.TopologySpreadConstraints[0].MinDomains = &n
		return b
	}
}

func services(n, replicas int, cpu string, rules ...rule) fixture.Part {
	return fixture.Times(n, func(i int) fixture.Part {
		return waiting(replicas, fmt.Sprint("app", i), cpu, fmt.Sprint(32+i, "Mi"), rules...)
	})
}

func TestManyKindsOfPodShareANode(t *testing.T) {
	checkGrowth(t, map[string]growthCase{
		"up to the pod limit":   {parts: of(zonal("a", "16", 1), services(220, 1, "10m")), want: additions{"a": 2}},
		"and not beyond":        {parts: of(zonal("a", "16", 1), services(221, 1, "10m")), want: additions{"a": 3}},
		"with their own spread": {parts: of(zonal("a", "16", 1), zonal("b", "16", 1), services(200, 2, "100m", spreading(byZone))), want: additions{"a": 2, "b": 2}},
		"and anti-affinity":     {parts: of(zonal("a", "16", 1), services(100, 3, "100m", avoiding(byHost))), want: additions{"a": 3}},
	})
}

func TestHostSpreadLevelsTheNewNodes(t *testing.T) {
	small, large := fixture.Group("small", "3920m", "16Gi").Price(0.192).Size(0, 500), fixture.Group("large", "15920m", "64Gi").Price(0.768)
	web := func(rules ...rule) fixture.Part {
		return waiting(93, "web", "500m", "64Mi", append([]rule{spreading(byHost)}, rules...)...)
	}
	checkGrowth(t, map[string]growthCase{
		"on one size":           {parts: of(small, large, web()), want: additions{"large": 3}},
		"the expander's choice": {parts: of(small, large, web()), expanders: []provision.Expander{provision.LeastNodes}, want: additions{"large": 3}},
		"beside an empty host":  {parts: of(small, large, fullNodeIn("a"), web()), want: additions{"small": 93}},
		"with minDomains":       {parts: of(large, web(minDomains(5))), want: additions{"large": 5}},
		"up to the emptiest host": {
			parts: of(large, fixture.Node("two", "1", "1Gi"), waiting(32, "web", "500m", "64Mi", spreading(byHost))), want: additions{"large": 10},
		},
		"two sizes under one constraint": {
			parts: of(large, waiting(30, "old", "500m", "64Mi", labelled("web"), spreading(byHost)), waiting(30, "new", "400m", "64Mi", labelled("web"), spreading(byHost))),
			want:  additions{"large": 2},
		},
		"and over zones too": {parts: of(zonal("a", "16", 1), zonal("b", "16", 1), zonal("c", "16", 1), web(spreading(byZone))), want: additions{"a": 1, "b": 1, "c": 1}},
	})
}

func TestWhenASpreadOpensAnEmptyZone(t *testing.T) {
	a, b := zonal("a", "4", 0.2), zonal("b", "4", 0.2)
	web := func(n int, rules ...rule) fixture.Part {
		return waiting(n, "web", "1", "64Mi", append([]rule{spreading(byZone)}, rules...)...)
	}
	market := func(zone, kind string) fixture.Part {
		return fixture.Group(zone+"-"+kind, "4", "16Gi").Zone(zone).Label("kind", kind).Price(0.2)
	}
	checkGrowth(t, map[string]growthCase{
		"all, if they are alike":     {parts: of(a, b, zonal("c", "4", 0.22), web(3)), want: additions{"a": 1, "b": 1, "c": 1}},
		"not a dear one":             {parts: of(a, b, zonal("c", "96", 30), web(6)), want: additions{"a": 1, "b": 1}},
		"unless minDomains needs it": {parts: of(a, b, zonal("c", "96", 30), web(6, minDomains(3))), want: additions{"a": 1, "b": 1, "c": 1}},
		"or it has a node":           {parts: of(a, b, zonal("c", "96", 30), fullNodeIn("c"), web(6)), want: additions{"a": 1, "b": 1, "c": 1}},
		"a second, at a fair price":  {parts: of(a, b, fullNodeIn("a"), web(2)), want: additions{"a": 1, "b": 1}},
		"a third only for free":      {parts: of(a, b, zonal("c", "4", 0.2), fullNodeIn("a"), fullNodeIn("b"), web(6)), cost: 0.4},
		"as here":                    {parts: of(a, b, zonal("c", "4", 0.1), fullNodeIn("a"), fullNodeIn("b"), web(12)), want: additions{"a": 1, "b": 1, "c": 1}},
		"not a tiny one":             {parts: of(a, b, zonal("c", "4", 0.1).Size(0, 1), web(32)), want: additions{"a": 4, "b": 4}},
		"nor for other pods": {
			parts: of(a, b, zonal("c", "4", 0.1).Size(0, 1), web(32), waiting(4, "batch", "1", "1Gi")), cost: 1.8,
		},
		"over two keys at once": {
			parts: of(market("a", "x"), market("a", "y"), market("b", "x"), market("b", "y"), web(32, spreading("kind"))), cost: 1.6,
		},
	})
}

func TestConnectedPodsArePlacedTogether(t *testing.T) {
	small, large := fixture.Group("small", "2", "8Gi").Price(0.1), fixture.Group("large", "8", "32Gi").Price(0.45)
	gpu := fixture.Group("gpu", "2", "16Gi").Zone("b").Has(gpuResource, "1").Price(1)
	a, b := zonal("a", "4", 0.2), zonal("b", "4", 0.21)
	mesh := func(n int, key string) fixture.Part { return waiting(n, "mesh", "1", "64Mi", following(key, "mesh")) }
	checkGrowth(t, map[string]growthCase{
		"replicas on one host":  {parts: of(small, large, mesh(5, byHost)), want: additions{"large": 1}},
		"a small one if it can": {parts: of(small, large, mesh(2, byHost)), want: additions{"small": 1}},
		"as many as it holds":   {parts: of(small, large, mesh(10, byHost)), want: additions{"large": 1}, unplaced: 2},
		"a chain on one host": {
			parts: of(small, large, waiting(1, "c", "1", "1Gi", following(byHost, "b")), waiting(1, "b", "1", "1Gi", following(byHost, "a")), waiting(1, "a", "500m", "1Gi")),
			want:  additions{"large": 1},
		},
		"followers are shared out": {
			parts: of(small, large, waiting(3, "cache", "1", "1Gi"), waiting(6, "web", "500m", "1Gi", following(byHost, "cache"))), want: additions{"small": 3},
		},
		"a follower of nobody": {parts: of(small, waiting(1, "web", "1", "1Gi", following(byHost, "cache"))), unplaced: 1},
		"the zone with the GPUs": {
			parts: of(a, b, gpu, waiting(1, "head", "3", "1Gi"), waiting(2, "worker", "1", "1Gi", wantingGPU, following(byZone, "head"))),
			want:  additions{"b": 1, "gpu": 2},
		},
		"the cheapest zone":    {parts: of(a, b, mesh(12, byZone)), want: additions{"a": 3}},
		"that is large enough": {parts: of(zonal("a", "4", 0.2).Size(0, 2), b, mesh(12, byZone)), want: additions{"b": 3}},
		"a zone for each of two sets": {
			parts: of(zonal("a", "4", 0.2).Size(0, 3), zonal("b", "4", 0.21).Size(0, 3), mesh(8, byZone), waiting(8, "ring", "1", "1Gi", following(byZone, "ring"))),
			want:  additions{"a": 2, "b": 2},
		},
		"a leader in each zone of a spread": {
			parts: of(a, b, waiting(2, "cache", "1", "1Gi"), waiting(6, "web", "1", "1Gi", spreading(byZone), following(byZone, "cache"))),
			want:  additions{"a": 1, "b": 1},
		},
	})
}

func TestAGroupThatGrowsAsOneCostsAllItsNodes(t *testing.T) {
	whole := func(name string, size int, price float64) fixture.Part {
		return fixture.Group(name, "4", "16Gi").Size(0, size).Price(price).With(func(o *nodegroups.Observation) { o.Options.ZeroOrMaxNodeScaling = new(true) })
	}
	plain, web := fixture.Group("plain", "4", "16Gi").Price(3), func(n int) fixture.Part { return waiting(n, "web", "4", "1Gi") }
	checkGrowth(t, map[string]growthCase{
		"it is worth filling":  {parts: of(whole("slice", 4, 1), plain, web(4)), want: additions{"slice": 4}},
		"even by half":         {parts: of(whole("slice", 4, 1), plain, web(2)), want: additions{"slice": 4}},
		"but not for one pod":  {parts: of(whole("slice", 4, 1), plain, web(1)), want: additions{"plain": 1}},
		"and not for the rest": {parts: of(whole("first", 4, 1), whole("second", 4, 1), plain, web(5)), want: additions{"first": 4, "plain": 1}},
		"the one that fits":    {parts: of(whole("wide", 16, 0.9), whole("narrow", 4, 1), web(4)), want: additions{"narrow": 4}},
	})
}

func TestEachTeamGetsItsOwnGroup(t *testing.T) {
	tolerating := func(t corev1.Toleration) rule {
		return func(b fixture.PodBuilder) fixture.PodBuilder { b.Spec.Tolerations = []corev1.Toleration{t}; return b }
	}
	groups := of(fixture.Group("red", "4", "16Gi").Taint("team", "red").Price(0.3), fixture.Group("blue", "4", "16Gi").Taint("team", "blue").Price(0.2))
	with := func(t corev1.Toleration) []fixture.Part {
		return append(of(waiting(1, "web", "1", "1Gi", tolerating(t))), groups...)
	}
	checkGrowth(t, map[string]growthCase{
		"by value":     {parts: with(corev1.Toleration{Key: "team", Value: "red"}), want: additions{"red": 1}},
		"by key":       {parts: with(corev1.Toleration{Key: "team", Operator: corev1.TolerationOpExists}), want: additions{"blue": 1}},
		"by wildcard":  {parts: with(corev1.Toleration{Operator: corev1.TolerationOpExists}), want: additions{"blue": 1}},
		"another team": {parts: with(corev1.Toleration{Key: "team", Value: "green"}), unplaced: 1},
	})
}

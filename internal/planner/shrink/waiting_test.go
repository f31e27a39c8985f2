package shrink_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func (o outcome) waitsFor() map[string]string {
	all := map[string]string{}
	for _, down := range o.ScaleDowns {
		all[down.Node] = down.WaitsFor
	}
	return all
}

// hostSpread has a Deployment's pods on the nodes, as often as each is named. Only the node n is managed.
func hostSpread(change func(*corev1.Pod), nodes ...string) parts {
	template := fixture.Template("100m", "").Spread(corev1.LabelHostname, "app").With(change)
	return parts{group(), member("n"), refuge(), fixture.Deployment("app", int32(len(nodes)), template).PodsOn(nodes...)}
}

func TestADrainStartsOnlyIfItsPodsCanWaitForTheNodeToGo(t *testing.T) {
	plain := func(*corev1.Pod) {}
	honors := func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	even := []string{"n", "n", "refuge", "refuge"}
	for name, tc := range map[string]struct {
		want  checks
		parts parts
	}{
		"half of the replicas wait":   {nil, hostSpread(plain, even...)},
		"most of them would":          {checks{plan.CheckAvailability}, hostSpread(plain, "n", "n", "refuge")},
		"none waits, as taints count": {nil, hostSpread(honors, "n", "n", "refuge")},
		"the budget covers the wait":  {nil, append(hostSpread(plain, even...), budget("b", allowing(2)))},
		"the budget does not":         {checks{plan.CheckPodDisruptionBudget}, append(hostSpread(plain, even...), budget("b", allowing(1)))},
		"so they go in turn":          {nil, append(hostSpread(honors, even...), budget("b", allowing(1)))},
	} {
		o := newWorld(t).plan(tc.parts...)
		equal(t, name, o.kept("n"), tc.want)
		equal(t, name+": removed", len(o.removed()) == 1, tc.want == nil)
	}
}

func TestPodsThatKeepTogetherChangeZoneOnlyIfTheBudgetLetsThemAllGo(t *testing.T) {
	together := fixture.Template("100m", "").With(func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}},
		}}}}
	})
	for _, tc := range []struct {
		zone    string
		allowed int32
		want    checks
	}{{"a", 1, nil}, {"b", 2, nil}, {"b", 1, checks{plan.CheckPodDisruptionBudget}}} {
		o := newWorld(t).plan(group(), member("n").Zone("a"), refuge().Zone(tc.zone), fixture.Deployment("app", 2, together).PodsOn("n", "n"), budget("b", allowing(tc.allowed)))
		equal(t, fmt.Sprintf("%+v", tc), o.kept("n"), tc.want)
	}
}

func TestDrainsThatLeaveAWorkloadWaitingGoOneAtATime(t *testing.T) {
	w := newWorld(t)
	w.config.UnneededTime = 0
	o := w.plan(append(hostSpread(func(*corev1.Pod) {}, "m", "n", "refuge"), member("m"))...)
	equal(t, "waits", o.after(), waits{"m": 0, "n": 30 * time.Second})
	equal(t, "for", o.waitsFor()["n"], "the pods of Deployment/app in default to run")
}

func TestADrainThatNeedsAnotherWaitsForIt(t *testing.T) {
	avoidsDB := func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: corev1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
		}}}}
	}
	w := newWorld(t)
	w.config.UnneededTime = 0
	// The client's only other place is in the zone that the database has yet to leave.
	o := w.plan(group(), fixture.Node("x", "8", "1Gi").Zone("x").Label("for", "client"), fixture.Node("y", "8", "1Gi").Zone("y").Label("for", "db"),
		member("a").Zone("a"), app("client", "1", "a").Select("for", "client").With(avoidsDB),
		member("b").Zone("x"), app("db", "100m", "b").Select("for", "db").Label("app", "db"))
	equal(t, "waits for", o.waitsFor(), map[string]string{"a": "other nodes to go", "b": ""})
}

func TestANodeIsUnneededWhileAPodRunsToCompletion(t *testing.T) {
	w := newWorld(t)
	worker := func() fixture.PodBuilder {
		return fixture.Pod("p").Requests("1", "").On("n").Annotate(annotation+"safe-to-evict", "on-completion")
	}
	equal(t, "at first", w.plan(group(), member("n"), worker()).after(), waits{"n": 10 * time.Minute})
	o := w.at(20*time.Minute).plan(group(), member("n"), worker())
	equal(t, "with its timer over", o.after(), waits{"n": 30 * time.Second})
	equal(t, "for", o.waitsFor()["n"], "pod default/p to finish")
	equal(t, "once it has finished", w.plan(group(), member("n"), worker().Phase(corev1.PodSucceeded)).after(), waits{"n": 0})
}

func TestOutOfTimeKeepsWhatAnUnexaminedPodMayNeed(t *testing.T) {
	w := newWorld(t)
	w.edit = func(in *shrink.Input) { in.Placed, in.OutOfTime = nil, func() bool { return true } }
	o := w.plan(group(), member("suits").Label("disk", "ssd"), member("other"), fixture.Pod("p").Requests("1", "").Select("disk", "ssd"))
	equal(t, "removed", o.removed(), []string{"other"})
	equal(t, "kept", o.kept("suits"), checks{plan.CheckTimeBudget})
}

func TestTheSetThatSavesTheMostGoes(t *testing.T) {
	// The refuge has room for the pod of the large node, or for those of the three small ones.
	nodes := parts{fixture.Group("large", "4", "16Gi"), fixture.Group("small", "2", "8Gi"), fixture.Node("x", "2", "1Gi").Label("open", "yes"),
		member("l").In("large"), app("pl", "2", "l").Select("open", "yes")}
	for i := range 3 {
		name := fmt.Sprint("s", i)
		nodes = append(nodes, fixture.Node(name, "2", "8Gi").In("small"), app("p"+name, "600m", name).Select("open", "yes"))
	}
	for large, want := range map[float64][]string{1: {"s0", "s1", "s2"}, 2: {"l"}} {
		w := newWorld(t)
		w.edit = func(in *shrink.Input) { in.Costs = map[string]float64{"large": large, "small": 0.4} }
		for _, loop := range []string{"first", "next"} {
			equal(t, fmt.Sprint(loop, " loop at ", large), w.plan(slices.Clone(nodes)...).removed(), want)
		}
	}
}

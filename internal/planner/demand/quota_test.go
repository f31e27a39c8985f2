package demand_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func quota(name string, limited corev1.ResourceName, hard string, changes ...func(*corev1.ResourceQuota)) fixture.Part {
	q := &corev1.ResourceQuota{ObjectMeta: fixture.Meta("ResourceQuota", name)}
	q.Spec.Hard = corev1.ResourceList{limited: resource.MustParse(hard)}
	for _, change := range changes {
		change(q)
	}
	return fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.ResourceQuotas, q) })
}

func TestQuotasLimitPodsThatDoNotExistYet(t *testing.T) {
	refused := findings(plan.CannotCreatePods)
	scoped := func(scope corev1.ResourceQuotaScope) func(*corev1.ResourceQuota) {
		return func(q *corev1.ResourceQuota) { q.Spec.Scopes = []corev1.ResourceQuotaScope{scope} }
	}
	ofGold := func(q *corev1.ResourceQuota) {
		q.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: corev1.ScopeSelectorOpIn, Values: []string{"gold"}},
		}}
	}
	used := func(q *corev1.ResourceQuota) { q.Status.Used = corev1.ResourceList{"pods": resource.MustParse("3")} }
	gold := small().With(func(p *corev1.Pod) { p.Spec.PriorityClassName = "gold" })
	leaving := fixture.Pod("old").On("a").With(func(p *corev1.Pod) { p.DeletionTimestamp = new(fixture.Ago(-time.Minute / 2)) })
	runScenarios(t, map[string]scenario{
		"with room":                  {parts: parts{web(4).PodsOn("a"), quota("q", "requests.cpu", "2")}, want: missingWeb(3)},
		"with some room":             {parts: parts{web(4).PodsOn("a"), quota("q", "requests.cpu", "1900m")}, want: missingWeb(2), findings: refused},
		"the tighter of two":         {parts: parts{web(4), quota("a", "cpu", "100"), quota("b", "count/pods", "1")}, want: missingWeb(1), findings: refused},
		"of another namespace":       {parts: parts{web(4), quota("other/q", "pods", "0")}, want: missingWeb(4)},
		"on something else":          {parts: parts{web(4), quota("q", "services", "0")}, want: missingWeb(4)},
		"used by pods not shown":     {parts: parts{web(4), quota("q", "pods", "4", used)}, want: missingWeb(1), findings: refused},
		"freed by a terminating pod": {parts: parts{web(2), leaving, quota("q", "pods", "4", used)}, want: missingWeb(2)},
		"a limit that pods lack":     {parts: parts{web(4), quota("q", "limits.memory", "1Ti")}, findings: refused},
		"in scope":                   {parts: parts{web(4), quota("q", "pods", "0", scoped(corev1.ResourceQuotaScopeNotTerminating))}, findings: refused},
		"out of scope":               {parts: parts{web(4), quota("q", "pods", "0", scoped(corev1.ResourceQuotaScopeBestEffort))}, want: missingWeb(4)},
		"of its priority class":      {parts: parts{fixture.Deployment("web", 4, gold), quota("q", "pods", "1", ofGold)}, want: missingWeb(1), findings: refused},
		"of another priority class":  {parts: parts{web(4), quota("q", "pods", "1", ofGold)}, want: missingWeb(4)},
		"on GPUs": {
			parts: parts{fixture.Deployment("web", 4, small().Request("nvidia.com/gpu", "2")), quota("q", "requests.nvidia.com/gpu", "5")},
			want:  missingWeb(2), findings: refused,
		},
		"shared by two workloads": {
			parts: parts{web(2), fixture.Job("j", 2, small()), quota("q", "pods", "3")},
			want:  tally{"Missing Deployment/web 500m": 2, "Missing Job/j 500m": 1}, findings: refused,
		},
		"on claims": {
			parts: parts{fixture.StorageClass("s").Default(), fixture.StatefulSet("db", 4, small()).Volume("data", ""), fixture.Claim("data-db-0", "s"), quota("q", "persistentvolumeclaims", "2")},
			want:  tally{"Missing StatefulSet/db 500m": 2}, findings: refused,
		},
		"on larger pods": {
			parts: parts{web(2).PodsOn("a", "a"), fixture.VPA("Deployment", "web", "1", "").Lower("1", ""), quota("q", "cpu", "1500m")},
			want:  tally{"Resized Deployment/web 1": 1}, findings: refused,
		},
	})
}

func TestAQuotaCapsTheForecastAndThePeak(t *testing.T) {
	state := stateOf(web(2).PodsOn("a", "a"), fixture.HPA("Deployment", "web", 1, 50).Queue(1, 40), quota("q", "pods", "7"))
	workloads := demand.NewWorkloads(state, demand.DefaultConfig())
	now, _ := workloads.Collect(nil, inTwoMinutes)
	peak := workloads.AtLoad(hpa.SizeAtTarget, 0)
	expect(t, "pods now and at the peak", []int{5, 7}, []int{len(now.Pods), len(peak.Pods)})
	expect(t, "planned replicas", []int32{7, 7}, []int32{now.Workloads[0].PlannedReplicas, peak.Workloads[0].PlannedReplicas})
}

func TestUnreadQuotasAllowOnlyWhatAControllerIsSeenToCreate(t *testing.T) {
	for name, c := range map[string]struct{ pods, want []int }{
		"stopped by a quota":  {pods: []int{0, 2, 2, 2}, want: []int{0, 0, 0, 0}},
		"at work, then not":   {pods: []int{1, 3, 7, 15, 15}, want: []int{0, 0, 6, 14, 0}},
		"at work, and nearly": {pods: []int{0, 50, 90}, want: []int{0, 0, 10}},
	} {
		var memory demand.Memory
		var got []int
		for look, pods := range c.pods {
			state := stateOf(web(100).PodsOn(slices.Repeat([]string{"a"}, pods)...))
			state.Now, state.Unread = state.Now.Add(time.Duration(look)*time.Second), []string{"ResourceQuota"}
			workloads := demand.NewWorkloads(state, demand.DefaultConfig())
			memory = workloads.Watch(memory)
			collected, _ := workloads.Collect(nil, inTwoMinutes)
			got = append(got, len(collected.Pods))
		}
		expect(t, name, c.want, got)
	}
}

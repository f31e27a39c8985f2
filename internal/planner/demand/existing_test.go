package demand_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func byHand(pod *corev1.Pod) { pod.CreationTimestamp = metav1.Time{} }

func TestPendingPodsThatTriggerGrowth(t *testing.T) {
	pod := func() fixture.PodBuilder { return fixture.Pod("p").Requests("1", "") }
	counted := tally{"Pending  1": 1}
	unjudged := func(p *corev1.Pod) { p.Status.Conditions = nil }
	batch := func(p *corev1.Pod) { p.Spec.SchedulerName = "batch" }
	minuteDelay := func(c *demand.Config) { c.NewPodScaleUpDelay = time.Minute }
	const delay = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
	runScenarios(t, map[string]scenario{
		"unschedulable":               {parts: parts{pod()}, want: counted},
		"with no verdict yet":         {parts: parts{pod().With(unjudged)}, want: counted},
		"its controller is not there": {parts: parts{pod().OwnedBy("Rollout", "r")}, want: tally{"Pending Rollout/r 1": 1}},
		"finished":                    {parts: parts{pod().Phase(corev1.PodFailed)}},
		"deleting":                    {parts: parts{pod().Deleting()}},
		"gated":                       {parts: parts{pod().With(func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "g"}} })}},
		"expendable":                  {parts: parts{pod().Priority(-11)}},
		"at the cutoff":               {parts: parts{pod().Priority(-10)}, want: counted},
		"younger than the delay":      {parts: parts{pod().Age(59 * time.Second)}, config: minuteDelay},
		"as old as the delay":         {parts: parts{pod().Age(time.Minute)}, config: minuteDelay, want: counted},
		"its annotation adds delay":   {parts: parts{pod().Annotate(delay, "2h")}},
		"but cannot shorten it":       {parts: parts{pod().Age(time.Second).Annotate(delay, "0s")}, config: minuteDelay},
		"a malformed annotation":      {parts: parts{pod().Annotate(delay, "soon")}, want: counted},
		"from a clock that is ahead":  {parts: parts{pod().Age(-time.Second)}, want: counted},
		"another scheduler's verdict": {parts: parts{pod().With(batch)}, want: counted},
		"awaiting another scheduler":  {parts: parts{pod().With(batch).With(unjudged)}},
		"written by hand for another": {parts: parts{pod().With(batch).With(unjudged).With(byHand)}, want: counted},
		"of a bypassed scheduler": {
			parts: parts{pod().With(batch).With(unjudged)}, want: counted,
			config: func(c *demand.Config) { c.BypassedSchedulers = []string{"batch"} },
		},
		"of a scheduler not allowed": {parts: parts{pod()}, config: func(c *demand.Config) { c.AllowedSchedulers = []string{"batch"} }},
		"nominated to a lost node":   {parts: parts{pod().With(func(p *corev1.Pod) { p.Status.NominatedNodeName = "gone" })}, want: counted},
	})
}

func TestBoundAndPinnedPods(t *testing.T) {
	config := demand.DefaultConfig()
	config.AllowedSchedulers = []string{corev1.DefaultSchedulerName}
	got := collectWith(t, stateOf(
		fixture.Pod("daemon").OwnedBy("DaemonSet", "agent"),
		fixture.Pod("done").On("a").Phase(corev1.PodSucceeded),
		fixture.Pod("expendable").On("a").Priority(-100),
		fixture.Pod("nominated").With(func(p *corev1.Pod) { p.Status.NominatedNodeName = "a" }),
		fixture.Pod("other-scheduler").On("a").With(func(p *corev1.Pod) { p.Spec.SchedulerName = "batch" }),
		fixture.Pod("terminating").On("a").Deleting(),
	), config)
	var tenants []string
	for _, pod := range got.Bound {
		tenants = append(tenants, pod.Name+" on "+pod.Spec.NodeName)
	}
	expect(t, "tenants", []string{"nominated on a", "other-scheduler on a", "terminating on a"}, tenants)
	expect(t, "pinned", []string{"daemon"}, namesOf(got.Pinned))
	expect(t, "demand", nil, namesOf(got.Pods))
}

func TestPodsOnDrainingNodesComeBackOnce(t *testing.T) {
	web := fixture.Deployment("web", 3, small())
	runScenarios(t, map[string]scenario{"one evicted, one to go": {
		parts: parts{
			fixture.Node("b", "4", "16Gi").Taint("ToBeDeletedByClusterAutoscaler", "1"),
			web.PodsOn("a", "b", "b"),
			fixture.Edit(func(s *cluster.State) { s.Pods[2].DeletionTimestamp = new(fixture.Ago(0)) }),
			fixture.VPA("Deployment", "web", "1", "").Mode(vpav1.UpdateModeInitial),
			fixture.DaemonSet("agent", small()).PodsOn("b"),
			fixture.Pod("bare").On("b"),
		},
		want: tally{"Evicted Deployment/web 1": 1, "Missing Deployment/web 1": 1},
	}})
}

func TestRoomForPodsThatAreAboutToGrow(t *testing.T) {
	web := func() fixture.DeploymentBuilder { return fixture.Deployment("web", 2, small()).PodsOn("a", "a") }
	vpa := func() fixture.VPABuilder { return fixture.VPA("Deployment", "web", "1500m", "").Lower("1", "") }
	infeasible := fixture.Edit(func(s *cluster.State) {
		s.Pods[0].Status.Conditions = append(s.Pods[0].Status.Conditions,
			corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonInfeasible})
	})
	frozen := fixture.Edit(func(s *cluster.State) {
		s.PodDisruptionBudgets = []*policyv1.PodDisruptionBudget{{
			ObjectMeta: fixture.Meta("PodDisruptionBudget", "all"),
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: 2, DesiredHealthy: 2},
		}}
	})
	requesting := func(cpu string) fixture.Part {
		return fixture.Edit(func(s *cluster.State) {
			s.Deployments[0].Spec.Template.Spec.Containers[0].Resources.Requests = fixture.Resources(cpu, "")
		})
	}
	runScenarios(t, map[string]scenario{
		"recreated by the updater": {parts: parts{web(), vpa()}, want: tally{"Resized Deployment/web 1500m": 2}},
		"sized only at creation":   {parts: parts{web(), vpa().Mode(vpav1.UpdateModeInitial)}},
		"never evicted":            {parts: parts{web(), vpa(), frozen}},
		"infeasible, then evicted": {
			parts: parts{web(), infeasible, vpa().Lower("", "").Mode(vpav1.UpdateModeInPlaceOrRecreate)},
			want:  tally{"Resized Deployment/web 1500m": 1},
		},
		"infeasible for good":       {parts: parts{web(), infeasible, vpa().Mode(vpav1.UpdateModeInPlace)}, findings: findings(plan.ResizeBlocked)},
		"pending at its old size":   {parts: parts{web().PodsOn("", ""), vpa()}, want: tally{"Pending Deployment/web 1500m": 2}},
		"a rollout to larger pods":  {parts: parts{web(), requesting("2")}, want: tally{"Resized Deployment/web 2": 2}},
		"a rollout to smaller pods": {parts: parts{web(), requesting("100m")}},
		"a paused rollout":          {parts: parts{web().With(func(d *appsv1.Deployment) { d.Spec.Paused = true }), requesting("2")}},
	})
}

func TestRecreatedPodsKeepWhatWebhooksAdded(t *testing.T) {
	state := stateOf(fixture.Deployment("web", 1, small().Ephemeral("scratch", "fast")).PodsOn("a"))
	running := state.Pods[0]
	running.Spec.Containers[0].Resources.Requests = fixture.Resources("2", "")
	running.Spec.NodeSelector = map[string]string{"team": "shop"}

	pod, claims := demand.NewWorkloads(state, demand.DefaultConfig()).Recreate(running)
	expect(t, "cpu", "2", cpuOf(pod.Pod))
	expect(t, "selector", running.Spec.NodeSelector, pod.Spec.NodeSelector)
	if pod.Replaces != running || pod.UID == running.UID || pod.Spec.NodeName != "" {
		t.Errorf("the successor has UID %q and node %q", pod.UID, pod.Spec.NodeName)
	}
	if len(claims.Volumes) != 1 || claims.Volumes[0].Name == running.Name+"-scratch" || !metav1.IsControlledBy(claims.Volumes[0], pod) {
		t.Errorf("the successor needs one claim of its own, and has %v", claims.Volumes)
	}
}

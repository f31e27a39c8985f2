package shrink_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func scratch(medium corev1.StorageMedium) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}}}
	}
}

func unready(p *corev1.Pod) { p.Status.Conditions[1].Status = corev1.ConditionFalse }

func TestWhatAPodBlocks(t *testing.T) {
	pod := func() fixture.PodBuilder { return app("p", "100m", "n") }
	bare := func() fixture.PodBuilder { return fixture.Pod("p").On("n") }
	system := func(age time.Duration) fixture.PodBuilder { return app("kube-system/p", "100m", "n").Age(age) }
	none := func(*shrink.Config) {}
	job := func(pods int, change func(*batchv1.Job)) parts {
		j := &batchv1.Job{ObjectMeta: fixture.Meta("Job", "j"), Spec: batchv1.JobSpec{Parallelism: new(int32(pods))}}
		change(j)
		return parts{
			fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.Jobs, j) }),
			fixture.Times(pods, func(i int) fixture.Part { return fixture.Pod(fmt.Sprint("j", i)).On("n").OwnedBy("Job", "j") }),
		}
	}
	tolerating := func(effect corev1.TaintEffect) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists, Effect: effect}}
		}
	}
	for _, tc := range []struct {
		name   string
		want   checks
		config func(*shrink.Config)
		parts  parts
	}{
		{"replicated", nil, none, parts{pod()}},
		{"tolerates every taint", checks{plan.CheckToleratesRemoval}, none, parts{pod().With(tolerating(""))}},
		{"tolerates only NoExecute", nil, none, parts{pod().With(tolerating(corev1.TaintEffectNoExecute))}},
		{"bare", checks{plan.CheckNotReplicated}, none, parts{bare()}},
		{"bare but safe", nil, none, parts{bare().With(scratch("")).Annotate(annotation+"safe-to-evict", "true")}},
		{"bare but finished", nil, none, parts{bare().Phase(corev1.PodSucceeded)}},
		{"bare but expendable", nil, none, parts{bare().Priority(-11)}},
		{"bare but terminating", nil, none, parts{bare().Deleting()}},
		{"mirror", nil, none, parts{bare().Annotate(corev1.MirrorPodAnnotationKey, "x")}},
		{"DaemonSet", nil, none, parts{bare().OwnedBy("DaemonSet", "d").With(scratch(""))}},
		{"marked as a DaemonSet's", nil, none, parts{bare().Annotate(annotation+"daemonset-pod", "true")}},
		{"selected by a hand-written Deployment", nil, none, parts{bare().Label("app", "web"), fixture.Deployment("web", 1, fixture.Template("", ""))}},
		{"custom controller", checks{plan.CheckNotReplicated}, none, parts{bare().OwnedBy("Workflow", "w")}},
		{"custom controller called Job", checks{plan.CheckNotReplicated}, none, parts{bare().OwnedBy("Job", "w").With(func(p *corev1.Pod) { p.OwnerReferences[0].APIVersion = "batch.volcano.sh/v1alpha1" })}},
		{"custom controller allowed", nil, func(c *shrink.Config) { c.SkipCustomControllers = false }, parts{bare().OwnedBy("Workflow", "w")}},
		{"controller gone", checks{plan.CheckControllerNotFound}, none, parts{pod(), fixture.ReplicaSet("other", 0, fixture.Template("", ""))}},
		{"too few replicas", checks{plan.CheckMinReplicas}, func(c *shrink.Config) { c.MinReplicaCount = 2 }, parts{fixture.ReplicaSet("app", 1, fixture.Template("", "")).PodsOn("n")}},
		{"not safe", checks{plan.CheckNotSafeToEvict}, none, parts{pod().Annotate(annotation+"safe-to-evict", "false")}},
		{"not safe, and shutting down", checks{plan.CheckNotSafeToEvict}, none, parts{pod().Annotate(annotation+"safe-to-evict", "false").Deleting()}},
		{"Job with retries", nil, none, job(2, func(*batchv1.Job) {})},
		{"Job with fewer retries than pods", checks{plan.CheckJobWouldFail}, none, job(2, func(j *batchv1.Job) { j.Status.Failed = 5 })},
		{"Job with no retry for the index", checks{plan.CheckJobWouldFail}, none, job(1, func(j *batchv1.Job) { j.Spec.BackoffLimitPerIndex = new(int32(0)) })},
		{"Job that fails on disruption", checks{plan.CheckJobWouldFail}, none, job(1, func(j *batchv1.Job) {
			j.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action: batchv1.PodFailurePolicyActionFailJob, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}},
			}}}
		})},
		{"two pods in turn under a budget of one", nil, none, parts{pod(), app("q", "100m", "n"), budget("b", allowing(1))}},
		{"two that do not come back under a budget of one", checks{plan.CheckPodDisruptionBudget}, none, parts{
			bare().Label("app", "app").Annotate(annotation+"safe-to-evict", "true"), app("q", "100m", "n"), budget("b", allowing(1)),
		}},
		{"young system pod", checks{plan.CheckSystemPod}, none, parts{system(time.Minute)}},
		{"system pod with a budget", nil, none, parts{system(time.Minute), budget("kube-system/b", allowing(1))}},
		{"system pods allowed", nil, func(c *shrink.Config) { c.SkipSystemPods = false }, parts{system(time.Minute)}},
		{"old system pod", nil, none, parts{system(2 * time.Hour)}},
		{"old system pod with local data", checks{plan.CheckLocalStorage}, none, parts{system(2 * time.Hour).With(scratch(""))}},
		{"local data allowed", nil, func(c *shrink.Config) { c.SkipLocalStorage = false }, parts{pod().With(scratch(""))}},
		{"local data excused", nil, none, parts{pod().With(scratch("")).Annotate(annotation+"safe-to-evict-local-volumes", "other, scratch")}},
		{"data in memory", nil, none, parts{pod().With(scratch(corev1.StorageMediumMemory))}},
		{"spent budget", checks{plan.CheckPodDisruptionBudget}, none, parts{pod().Annotate(annotation+"safe-to-evict", "true"), budget("b", allowing(0))}},
		{"another namespace's budget", nil, none, parts{pod(), budget("other/b", allowing(0))}},
		{"unready under a met budget", nil, none, parts{pod().With(unready), budget("b", allowing(0))}},
		{"two budgets", checks{plan.CheckPodDisruptionBudget}, none, parts{pod(), budget("a", allowing(5)), budget("b", allowing(5))}},
		{"budget that selects everything", checks{plan.CheckPodDisruptionBudget}, none, parts{pod(), budget("b", func(b *policyv1.PodDisruptionBudget) {
			allowing(0)(b)
			b.Spec.Selector = &metav1.LabelSelector{}
		})}},
		{"budget with an outdated status", checks{plan.CheckPodDisruptionBudget}, none, parts{pod(), budget("b", func(b *policyv1.PodDisruptionBudget) {
			allowing(5)(b)
			b.Generation = 2
		})}},
		{"everything at once", checks{plan.CheckNotSafeToEvict, plan.CheckNotReplicated, plan.CheckLocalStorage, plan.CheckPodDisruptionBudget, plan.CheckNoPlaceToMove}, none,
			parts{bare().Label("app", "app").Select("pool", "g").With(scratch("")).Annotate(annotation+"safe-to-evict", "false"), budget("b", allowing(0))}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t)
			tc.config(&w.config)
			o := w.plan(append(tc.parts, group(), member("n"), refuge())...)
			equal(t, "checks", o.kept("n"), tc.want)
			equal(t, "removed", len(o.removed()) == 1, tc.want == nil)
			for _, kept := range o.KeptNodes {
				for _, r := range kept.Reasons {
					equal(t, "has a message and a remedy", r.Message != "" && r.Remedy != "", true)
				}
			}
		})
	}
}

func TestBudgetsAreSharedByAllRemovals(t *testing.T) {
	four := fixture.Times(4, func(i int) fixture.Part { return member(fmt.Sprint("n", i)) })
	pods := fixture.Times(4, func(i int) fixture.Part { return app(fmt.Sprint("p", i), "1", fmt.Sprint("n", i)) })
	draining := parts{budget("b", allowing(2)), member("old").Taint("ToBeDeletedByClusterAutoscaler", ""), app("leaving", "1", "old"), fixture.Node("a-first", "1", "1Gi")}
	for name, tc := range map[string]struct {
		removals, findings int
		parts              parts
	}{
		"from its status":            {2, 0, parts{budget("b", allowing(2))}},
		"with a drain under way":     {1, 0, draining},
		"no status, minAvailable":    {1, 0, parts{budget("b", minAvailable("3"))}},
		"no status, a percentage":    {1, 0, parts{budget("b", minAvailable("60%"))}},
		"no status, maxUnavailable":  {2, 0, parts{budget("b", maxUnavailable("30%"))}},
		"no status, needs every pod": {0, 1, parts{budget("b", minAvailable("4"))}},
		"no status, allows none":     {0, 1, parts{budget("b", maxUnavailable("0"))}},
		"no status, unreadable":      {0, 1, parts{budget("b", maxUnavailable("many"))}},
	} {
		o := newWorld(t).plan(append(tc.parts, group(), four, pods, refuge())...)
		equal(t, name+": removals and findings", []int{len(o.ScaleDowns), len(o.Findings)}, []int{tc.removals, tc.findings})
	}
}

func TestBudgetThatAllowsNoEvictionIsFoundBeforeItsPodsExist(t *testing.T) {
	o := newWorld(t).plan(fixture.Deployment("app", 1, fixture.Template("1", "")), budget("b", minAvailable("1")))
	equal(t, "finding", []string{string(o.Findings[0].Code), o.Findings[0].Object}, []string{"PDBAllowsNoEviction", "default/b"})
}

func TestInspectSortsANodesPods(t *testing.T) {
	overdue := app("overdue", "1", "n").With(func(p *corev1.Pod) { p.DeletionTimestamp = new(fixture.Ago(time.Hour)) })
	state := fixture.State(member("n").Annotate(annotation+"scale-down-disabled", "true"), budget("b", allowing(0)),
		app("evict", "1", "n"), app("leaving", "1", "n").Deleting(), overdue, app("expendable", "1", "n").Priority(-100), app("daemon", "1", "n").OwnedBy("DaemonSet", "d"))
	d := shrink.NewInspector(state, demand.NewWorkloads(state, demand.DefaultConfig()), shrink.DefaultConfig()).Inspect(state.Nodes[0], state.Pods)
	var got []string
	for _, pods := range [][]*corev1.Pod{d.Evict, d.Daemons, d.Leaving} {
		for _, pod := range pods {
			got = append(got, pod.Name)
		}
	}
	for _, r := range d.Blockers {
		got = append(got, string(r.Check))
	}
	equal(t, "pods and blockers", got, []string{"evict", "daemon", "leaving", "ScaleDownDisabled", "PodDisruptionBudget"})
}

func TestAJobsRetriesAreSharedByAllTheNodesThatGo(t *testing.T) {
	for limit, want := range map[int32]int{0: 0, 2: 2, 6: 4} {
		job := &batchv1.Job{ObjectMeta: fixture.Meta("Job", "j"), Spec: batchv1.JobSpec{Parallelism: new(int32(4)), BackoffLimit: &limit}}
		got := newWorld(t).plan(group(), refuge(), fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.Jobs, job) }),
			fixture.Times(4, func(i int) fixture.Part { return member(fmt.Sprint("n", i)) }),
			fixture.Times(4, func(i int) fixture.Part {
				return fixture.Pod(fmt.Sprint("j", i)).On(fmt.Sprint("n", i)).OwnedBy("Job", "j")
			}))
		equal(t, fmt.Sprint("removals under a backoffLimit of ", limit), len(got.removed()), want)
	}
}

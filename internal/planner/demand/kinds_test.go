package demand_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

const argo = "argoproj.io/v1alpha1"

func controller(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)}}
}

func rollout(replicas int32, cpu string, change func(*cluster.Rollout)) fixture.Part {
	like := fixture.Deployment("web", replicas, fixture.Template(cpu, "")).Spec
	r := &cluster.Rollout{ObjectMeta: fixture.Meta("Rollout", "web"), Spec: cluster.RolloutSpec{Replicas: &replicas, Selector: like.Selector, Template: &like.Template}}
	if change != nil {
		change(r)
	}
	return fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.Rollouts, r) })
}

func revision(number string, cpu string, replicas int32, nodes ...string) fixture.Part {
	return fixture.Deployment("web", replicas, fixture.Template(cpu, "")).ReplicaSet(number, replicas).PodsOn(nodes...).With(func(set *appsv1.ReplicaSet) {
		set.OwnerReferences, set.Annotations = controller(argo, "Rollout", "web"), map[string]string{"rollout.argoproj.io/revision": number}
		set.Spec.Template.Labels[cluster.RolloutHashLabel] = number
	})
}

func TestRollouts(t *testing.T) {
	aborted := func(r *cluster.Rollout) { r.Status.Abort, r.Status.StableRS = true, "1" }
	paused := func(r *cluster.Rollout) { r.Status.Phase = "Paused" }
	byReference := func(r *cluster.Rollout) {
		r.Spec.Template, r.Spec.WorkloadRef = nil, &autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}
	}
	climbing := fixture.HPA("Rollout", "web", 1, 5).Queue(1, 5).With(func(a *hpa.Autoscaler) { a.Spec.ScaleTargetRef.APIVersion = argo })
	runScenarios(t, map[string]scenario{
		"alone":                   {parts: parts{rollout(3, "1", nil)}, want: tally{"Missing Rollout/web 1": 3}},
		"with its ReplicaSet":     {parts: parts{rollout(3, "1", nil), revision("1", "1", 3, "a")}, want: tally{"Missing Rollout/web 1": 2}},
		"ahead of its ReplicaSet": {parts: parts{rollout(3, "1", nil), revision("1", "1", 1, "a")}, want: tally{"Missing Rollout/web 1": 2}},
		"by reference":            {parts: parts{rollout(3, "1", byReference), web(0)}, want: tally{"Missing Rollout/web 500m": 3}},
		"by a dangling reference": {parts: parts{rollout(3, "1", byReference)}, findings: findings(plan.TargetUnavailable)},
		"a canary beside the stable pods": {
			parts: parts{rollout(2, "2", paused), revision("1", "1", 2, "a", "a"), revision("2", "2", 1)}, want: tally{"Missing Rollout/web 2": 1},
		},
		"a larger template": {parts: parts{rollout(2, "2", nil), revision("1", "1", 2, "a", "a")}, want: tally{"Resized Rollout/web 2": 2}},
		"aborted, and climbing": {
			parts: parts{rollout(2, "2", aborted), revision("1", "1", 2, "a", "a"), revision("2", "2", 0), climbing}, want: tally{"Forecast Rollout/web 1": 3},
		},
		"aborted at zero": {parts: parts{rollout(2, "2", aborted), revision("1", "1", 0), revision("2", "2", 0)}, want: tally{"Missing Rollout/web 1": 2}},
		"promoted, and climbing": {
			parts: parts{rollout(2, "2", nil), revision("1", "1", 0), revision("2", "2", 2, "a", "a"), climbing}, want: tally{"Forecast Rollout/web 2": 3},
		},
		"unreadable, aborted":  {parts: parts{revision("1", "1", 2, "a", "a"), revision("2", "2", 0), climbing}, want: tally{"Forecast Rollout/web 1": 3}},
		"unreadable, promoted": {parts: parts{revision("1", "1", 0), revision("2", "2", 2, "a", "a"), climbing}, want: tally{"Forecast Rollout/web 2": 3}},
	})
}

func cronJob(cpu string, suspended bool) fixture.Part {
	cron := &batchv1.CronJob{ObjectMeta: fixture.Meta("CronJob", "c")}
	cron.Spec.Suspend, cron.Spec.JobTemplate.Spec = &suspended, fixture.Job("c", 3, fixture.Template(cpu, "")).Spec
	return fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.CronJobs, cron) })
}

func TestMakersOfJobsNowAndAtThePeak(t *testing.T) {
	scaledJob := func(least int32, annotations map[string]string) fixture.Part {
		job := &cluster.ScaledJob{ObjectMeta: fixture.Meta("ScaledJob", "s")}
		job.Annotations, job.Spec.MinReplicaCount, job.Spec.MaxReplicaCount = annotations, &least, new(int32(10))
		job.Spec.JobTargetRef = fixture.Job("s", 2, small()).Spec
		return fixture.Edit(func(s *cluster.State) { fixture.Insert(&s.ScaledJobs, job) })
	}
	run := func(name string, pods int32, owner []metav1.OwnerReference) fixture.Part {
		return fixture.Job(name, pods, small()).With(func(j *batchv1.Job) { j.OwnerReferences = owner })
	}
	ofCron, ofKEDA := controller("batch/v1", "CronJob", "c"), controller("keda.sh/v1alpha1", "ScaledJob", "s")
	for name, c := range map[string]struct {
		parts     parts
		now, peak int
	}{
		"a CronJob at rest":     {parts{cronJob("500m", false)}, 0, 3},
		"suspended":             {parts{cronJob("500m", true)}, 0, 0},
		"running":               {parts{cronJob("500m", false), run("c-1", 3, ofCron)}, 3, 3},
		"overlapping":           {parts{cronJob("500m", false), run("c-1", 3, ofCron), run("c-2", 3, ofCron)}, 6, 6},
		"a ScaledJob at rest":   {parts{scaledJob(0, nil)}, 0, 20},
		"with a minimum":        {parts{scaledJob(3, nil), run("s-1", 2, ofKEDA)}, 6, 20},
		"paused, with one left": {parts{scaledJob(3, map[string]string{"autoscaling.keda.sh/paused": "true"}), run("s-1", 2, ofKEDA)}, 2, 2},
	} {
		peak := demand.NewWorkloads(stateOf(c.parts...), demand.DefaultConfig()).AtLoad(hpa.SizeAtTarget, 0)
		expect(t, name, []int{c.now, c.peak}, []int{len(collect(t, c.parts...).Pods), len(peak.Pods)})
	}
}

func TestACronJobThatFitsNoNodeIsFoundBeforeItRuns(t *testing.T) {
	for cpu, want := range map[string][]plan.FindingCode{"4": nil, "5": findings(plan.JobExceedsNodes)} {
		got, _ := planner.Decide(fixture.State(fixture.Group("g", "4", "8Gi"), cronJob(cpu, false)), planner.Memory{}, planner.DefaultConfig())
		expect(t, cpu+" cpu", want, codesOf(got.Findings))
	}
}

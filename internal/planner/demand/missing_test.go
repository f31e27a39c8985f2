package demand_test

import (
	"math"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func web(replicas int32) fixture.DeploymentBuilder {
	return fixture.Deployment("web", replicas, small())
}

func missingWeb(count int) tally { return tally{"Missing Deployment/web 500m": count} }

func TestMissingReplicasOfDeployments(t *testing.T) {
	edit := func(change func(*cluster.State)) fixture.Part { return fixture.Edit(change) }
	labelled := func(name string) fixture.Part { return fixture.Pod(name).Label("app", "web").On("a") }
	quota := edit(func(s *cluster.State) {
		s.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}}
	})
	runScenarios(t, map[string]scenario{
		"alone":                        {parts: parts{web(3)}, want: missingWeb(3)},
		"with its ReplicaSet":          {parts: parts{web(3).PodsOn("a")}, want: missingWeb(2)},
		"with a pending pod":           {parts: parts{web(3).PodsOn("a", "")}, want: tally{"Missing Deployment/web 500m": 1, "Pending Deployment/web 500m": 1}},
		"with a failed pod":            {parts: parts{web(1).PodsOn("a"), edit(func(s *cluster.State) { s.Pods[0].Status.Phase = corev1.PodFailed })}, want: missingWeb(1)},
		"ahead of its ReplicaSet":      {parts: parts{web(5), web(5).ReplicaSet("v1", 1).PodsOn("a")}, want: missingWeb(4)},
		"scaled down before its set":   {parts: parts{web(1), web(1).ReplicaSet("v1", 5).PodsOn("a")}},
		"unreadable":                   {parts: parts{web(3).ReplicaSet("v1", 3).PodsOn("a")}, want: missingWeb(2)},
		"dumped without ReplicaSets":   {parts: parts{web(3).PodsOn("a"), edit(func(s *cluster.State) { s.ReplicaSets = nil })}, want: missingWeb(2)},
		"pods that name no owner":      {parts: parts{web(3), labelled("x"), labelled("y")}, want: missingWeb(1)},
		"a set that names no owner":    {parts: parts{web(3).PodsOn("a"), edit(func(s *cluster.State) { s.ReplicaSets[0].OwnerReferences = nil })}, want: missingWeb(2)},
		"a bare pod beside owned ones": {parts: parts{web(3).PodsOn("a"), labelled("x")}, want: missingWeb(2)},
		"a rollout's surge": {
			parts: parts{web(4), web(4).ReplicaSet("v1", 4).PodsOn("a", "a", "a", "a"), web(4).ReplicaSet("v2", 3)},
			want:  missingWeb(1),
		},
		"paused, still scaling":  {parts: parts{web(3).PodsOn("a").With(func(d *appsv1.Deployment) { d.Spec.Paused = true })}, want: missingWeb(2)},
		"paused from the start":  {parts: parts{web(3).With(func(d *appsv1.Deployment) { d.Spec.Paused = true })}},
		"deleting":               {parts: parts{web(3).PodsOn("a").With(func(d *appsv1.Deployment) { d.DeletionTimestamp = new(fixture.Ago(0)) })}},
		"over its quota":         {parts: parts{web(3).PodsOn("a"), quota}, findings: findings(plan.CannotCreatePods)},
		"expendable":             {parts: parts{fixture.Deployment("web", 3, small().Priority(-100))}},
		"under a scale-up delay": {parts: parts{web(3)}, config: func(c *demand.Config) { c.NewPodScaleUpDelay = time.Minute }},
		"beside a namesake": {
			parts: parts{web(1), fixture.Job("web", 1, small()), fixture.Pod("web-future-1").On("a")},
			want:  tally{"Missing Deployment/web 500m": 1, "Missing Job/web 500m": 1},
		},
		"a ReplicationController": {
			parts: parts{edit(func(s *cluster.State) {
				s.ReplicationControllers = []*corev1.ReplicationController{{
					ObjectMeta: fixture.Meta("ReplicationController", "old"),
					Spec:       corev1.ReplicationControllerSpec{Replicas: new(int32(2)), Template: &web(1).Spec.Template},
				}}
			})},
			want: tally{"Missing ReplicationController/old 500m": 2},
		},
	})
}

func TestMissingPodsOfJobs(t *testing.T) {
	job := func(change func(*batchv1.Job)) parts { return parts{fixture.Job("j", 4, small()).With(change)} }
	ended := func(kind batchv1.JobConditionType) parts {
		return job(func(j *batchv1.Job) {
			j.Status.Conditions = []batchv1.JobCondition{{Type: kind, Status: corev1.ConditionTrue}}
		})
	}
	runScenarios(t, map[string]scenario{
		"new":               {parts: job(func(*batchv1.Job) {}), want: tally{"Missing Job/j 500m": 4}},
		"nearly complete":   {parts: job(func(j *batchv1.Job) { j.Spec.Completions, j.Status.Succeeded = new(int32(10)), 9 }), want: tally{"Missing Job/j 500m": 1}},
		"an emptied queue":  {parts: job(func(j *batchv1.Job) { j.Status.Succeeded = 1 })},
		"suspended":         {parts: job(func(j *batchv1.Job) { j.Spec.Suspend = new(true) })},
		"managed elsewhere": {parts: job(func(j *batchv1.Job) { j.Spec.ManagedBy = new("example.com/dispatcher") })},
		"complete":          {parts: ended(batchv1.JobComplete)},
		"failed":            {parts: ended(batchv1.JobFailed)},
		"about to fail":     {parts: ended(batchv1.JobFailureTarget)},
		"its status lags": {parts: append(job(func(j *batchv1.Job) { j.Spec.Completions = new(int32(1)) }),
			fixture.Pod("j-x").OwnedBy("Job", "j").On("a").Phase(corev1.PodSucceeded))},
	})
}

func TestStatefulSetsFillTheirOrdinals(t *testing.T) {
	got := collect(t,
		fixture.StorageClass("standard").Default(),
		fixture.StatefulSet("db", 4, small()).Volume("data", "").PodsOn("a", "a"),
		fixture.Edit(func(s *cluster.State) { s.Pods[0].DeletionTimestamp = new(fixture.Ago(0)) }),
		fixture.Claim("data-db-0", "standard").BoundIn("z1"),
		fixture.Claim("data-db-3", "standard").BoundIn("z2"),
	)
	expect(t, "pods", []string{"db-0", "db-2", "db-3"}, namesOf(got.Pods))
	if got.Pods[0].Replaces == nil || got.Pods[1].Replaces != nil {
		t.Error("only db-0 takes the room of a terminating pod")
	}
	last := got.Pods[2]
	expect(t, "identity", []string{"db-3", "3", "data-db-3"},
		[]string{last.Labels[appsv1.StatefulSetPodNameLabel], last.Labels[appsv1.PodIndexLabel], last.Spec.Volumes[0].PersistentVolumeClaim.ClaimName})
	if claims := got.Claims.Volumes; len(claims) != 1 || claims[0].Name != "data-db-2" || *claims[0].Spec.StorageClassName != "standard" {
		t.Errorf("only data-db-2 is new, got %v", claims)
	}

	offset := fixture.StatefulSet("db", 2, small()).PodsOn("a").With(func(s *appsv1.StatefulSet) { s.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 5} })
	expect(t, "pods from ordinal 5", []string{"db-5", "db-6"}, namesOf(collect(t, offset).Pods))
}

func TestAnOrderedSetBehindAStuckPodBuysNothing(t *testing.T) {
	unreadyFor := func(d time.Duration, policy appsv1.PodManagementPolicyType) parts {
		return parts{
			fixture.StatefulSet("db", 3, small()).PodsOn("a").With(func(s *appsv1.StatefulSet) { s.Spec.PodManagementPolicy = policy }),
			fixture.Edit(func(s *cluster.State) {
				s.Pods[0].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: fixture.Ago(d)}}
			}),
		}
	}
	rest := tally{"Missing StatefulSet/db 500m": 2}
	runScenarios(t, map[string]scenario{
		"starting":       {parts: unreadyFor(time.Minute, appsv1.OrderedReadyPodManagement), want: rest},
		"stuck":          {parts: unreadyFor(time.Hour, appsv1.OrderedReadyPodManagement), findings: findings(plan.CannotCreatePods)},
		"stuck parallel": {parts: unreadyFor(time.Hour, appsv1.ParallelPodManagement), want: rest},
	})
}

func TestAControllerThatAddsNoPodsLosesItsNodes(t *testing.T) {
	var memory demand.Memory
	for _, step := range []struct {
		minute int
		nodes  []string
		want   int
	}{
		{0, nil, 3}, {14, nil, 3}, {16, nil, 0}, {17, []string{"a"}, 2}, {20, nil, 3}, {25, []string{"a"}, 2}, {33, []string{"a"}, 0},
	} {
		state := stateOf(fixture.StatefulSet("db", 3, small()).PodsOn(step.nodes...))
		state.Now = state.Now.Add(time.Duration(step.minute) * time.Minute)
		workloads := demand.NewWorkloads(state, demand.DefaultConfig())
		memory = workloads.Watch(memory)
		got, _ := workloads.Collect(nil, inTwoMinutes)
		if len(got.Pods) != step.want || (len(got.Findings) == 1) != (step.want == 0) {
			t.Errorf("minute %d: %d pods and findings %v, want %d pods", step.minute, len(got.Pods), got.Findings, step.want)
		}
	}
	whole := stateOf(fixture.StatefulSet("db", 1, small()).PodsOn("a"))
	expect(t, "memory of a whole set", demand.Memory{}, demand.NewWorkloads(whole, demand.DefaultConfig()).Watch(memory))
}

func TestAnAbsurdTenantStarvesNobody(t *testing.T) {
	runScenarios(t, map[string]scenario{"a limit of 100": {
		parts: parts{
			fixture.Deployment("greedy/a", math.MaxInt32, small()),
			fixture.StatefulSet("greedy/b", math.MaxInt32, small()),
			fixture.Deployment("greedy/c", 0, small()), fixture.HPA("Deployment", "greedy/c", 1, 2).Queue(1, 0),
			fixture.Deployment("modest/web", 40, small()),
		},
		config:   func(c *demand.Config) { c.MaxFuturePods = 100 },
		want:     tally{"Missing Deployment/a 500m": 30, "Missing StatefulSet/b 500m": 30, "Missing Deployment/web 500m": 40},
		findings: findings(plan.PausedAtZero, plan.TooManyFuturePods, plan.TooManyFuturePods),
	}})
}

func TestRollingOut(t *testing.T) {
	revisions := parts{web(2).ReplicaSet("v1", 1).PodsOn("a"), web(2).ReplicaSet("v2", 1).PodsOn("a")}
	stalled := web(2).With(func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse}}
	})
	set := func(partition int32) fixture.Part {
		return fixture.StatefulSet("db", 2, small()).PodsOn("a", "a").With(func(s *appsv1.StatefulSet) {
			s.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}
			s.Spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
			s.Status = appsv1.StatefulSetStatus{CurrentRevision: "1", UpdateRevision: "2", UpdatedReplicas: 1}
		})
	}
	recent := fixture.Edit(func(s *cluster.State) { s.Pods[1].CreationTimestamp = fixture.Ago(time.Minute) })
	for name, tc := range map[string]struct {
		parts parts
		want  bool
	}{
		"one revision":               {parts{web(2).PodsOn("a", "a")}, false},
		"two revisions":              {append(parts{web(2)}, revisions...), true},
		"past its deadline":          {append(parts{stalled}, revisions...), false},
		"unreadable and moving":      {append(parts{revisions[0], revisions[1]}, recent), true},
		"unreadable and long still":  {revisions, false},
		"a StatefulSet":              {parts{set(0)}, true},
		"a StatefulSet at partition": {parts{set(1)}, false},
	} {
		state := stateOf(tc.parts...)
		if got := demand.NewWorkloads(state, demand.DefaultConfig()).RollingOut(state.Pods[0]); got != tc.want {
			t.Errorf("%s: rolling out is %t", name, got)
		}
	}
}

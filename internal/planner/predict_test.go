package planner_test

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/predict"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// fullNode is a node that web's four replicas fill, on Monday at noon. A new one boots in three minutes.
func fullNode(scaler fixture.AutoscalerBuilder, more ...fixture.Part) *cluster.State {
	return fixture.State(append(more, scaler,
		fixture.Group("a", "4", "16Gi").Boot(3*time.Minute), fixture.Node("a-1", "4", "16Gi").In("a"),
		fixture.Deployment("web", 4, fixture.Template("1", "1Gi")).PodsOn("a-1", "a-1", "a-1", "a-1"))...)
}

func queueOf(length int64) fixture.AutoscalerBuilder {
	return fixture.HPA("Deployment", "web", 1, 40).Queue(1, length)
}

func predicting(mode predict.Mode) planner.Config {
	config := planner.DefaultConfig()
	config.Demand.Predict.Mode = mode
	return config
}

// wantRoom checks the pods that have a new node, and that the predictions account for them.
func wantRoom(t *testing.T, name string, p *plan.Plan, origin plan.Origin, pods int) {
	t.Helper()
	placed, explained := 0, 0
	for _, placement := range p.Placements {
		if placement.Origin == origin && placement.New {
			placed++
		}
	}
	for _, prediction := range p.Predictions {
		if prediction.Origin() == origin && prediction.Why != "" {
			explained += prediction.Pods
		}
	}
	if placed != pods || len(p.Placements) != pods || origin != plan.OriginForecast && explained != pods {
		t.Errorf("%s: %d of %d placed pods are %s, want %d; the predictions are %+v", name, placed, len(p.Placements), origin, pods, p.Predictions)
	}
}

func TestAScheduleHasItsRoomOneBootAhead(t *testing.T) {
	for schedule, pods := range map[string]int{
		`[{"cron": "4 12 * * 1-5", "duration": "1h", "replicas": 12}]`:                                    8,
		`[{"cron": "5 12 * * 1-5", "duration": "1h", "replicas": 12}]`:                                    0,
		`[{"cron": "4 12 * * 6", "duration": "1h", "replicas": 12}]`:                                      0,
		`[{"cron": "4 13 * * *", "timezone": "Europe/Berlin", "duration": "1h", "replicas": 12}]`:         8,
		`[{"cron": "1 11 * * *", "duration": "1h", "replicas": 12}]`:                                      8,
		`[{"cron": "0 11 * * *", "duration": "1h", "replicas": 12}]`:                                      0,
		`[{"cron": "0 12 * * *", "duration": "1h", "replicas": 3}]`:                                       0,
		`[{"cron": "0 12 * * *", "duration": "1h", "replicas": 900}]`:                                     36,
		"- {cron: '@hourly', duration: 5m, replicas: 8}\n- {cron: 0 12 * * *, duration: 1h, replicas: 6}": 4,
	} {
		scaler := queueOf(4).With(func(a *hpa.Autoscaler) { a.Annotations = map[string]string{demand.ScheduleAnnotation: schedule} })
		p, _ := planner.Decide(fullNode(scaler), planner.Memory{}, planner.DefaultConfig())
		wantRoom(t, schedule, p, plan.OriginScheduled, pods)
	}
}

func TestABadScheduleIsAWarningThatNamesTheCause(t *testing.T) {
	for schedule, cause := range map[string]string{
		`{"cron": "0 12 * * *"}`:                                                               "cannot unmarshal",
		`[{"cron": "0 12 * * *", "duration": "1h", "replica": 9}]`:                             `"replica"`,
		`[{"cron": "noon", "duration": "1h", "replicas": 9}]`:                                  `item 1: cron "noon"`,
		`[{"cron": "TZ=0", "duration": "1h", "replicas": 9}]`:                                  "item 1: cron",
		`[{"cron": "@every 1h", "duration": "1h", "replicas": 9}]`:                             "no time of day",
		`[{"cron": "0 12 * * *", "replicas": 9}]`:                                              "positive duration",
		`[{"cron": "0 12 * * *", "timezone": "Europe/Bonn", "duration": "1h", "replicas": 9}]`: "Europe/Bonn",
	} {
		scaler := queueOf(4).With(func(a *hpa.Autoscaler) { a.Annotations = map[string]string{demand.ScheduleAnnotation: schedule} })
		p, _ := planner.Decide(fullNode(scaler), planner.Memory{}, planner.DefaultConfig())
		if len(p.ScaleUps) > 0 || len(p.Findings) != 1 || p.Findings[0].Code != plan.InvalidSchedule || !strings.Contains(p.Findings[0].Message, cause) {
			t.Errorf("%s: ordered %v, and found %+v", schedule, p.ScaleUps, p.Findings)
		}
	}
}

func TestACronJobsNextRunHasRoomOnlyWhenPredictionsAreOn(t *testing.T) {
	for name, c := range map[string]struct {
		mode   predict.Mode
		change func(*batchv1.CronJob)
		pods   int
	}{
		"due":             {predict.On, func(*batchv1.CronJob) {}, 6},
		"only reported":   {predict.Report, func(*batchv1.CronJob) {}, 0},
		"later":           {predict.On, func(j *batchv1.CronJob) { j.Spec.Schedule = "30 12 * * *" }, 0},
		"in another zone": {predict.On, func(j *batchv1.CronJob) { j.Spec.TimeZone = new("Asia/Tokyo") }, 0},
		"suspended":       {predict.On, func(j *batchv1.CronJob) { j.Spec.Suspend = new(true) }, 0},
		"few completions": {predict.On, func(j *batchv1.CronJob) { j.Spec.JobTemplate.Spec.Completions = new(int32(2)) }, 2},
		"its Job is late": {predict.On, func(j *batchv1.CronJob) { j.Spec.Schedule = "0 12 * * *" }, 6},
		"its Job was made": {predict.On, func(j *batchv1.CronJob) {
			j.Spec.Schedule, j.Status.LastScheduleTime = "0 12 * * *", new(fixture.Ago(0))
		}, 0},
	} {
		job := &batchv1.CronJob{ObjectMeta: fixture.Meta("CronJob", "report"), Spec: batchv1.CronJobSpec{Schedule: "3 12 * * *"}}
		job.Spec.JobTemplate.Spec = fixture.Job("report", 6, fixture.Template("1", "1Gi")).Spec
		c.change(job)
		state := fullNode(queueOf(4))
		state.CronJobs = []*batchv1.CronJob{job}
		p, _ := planner.Decide(state, planner.Memory{}, predicting(c.mode))
		wantRoom(t, name, p, plan.OriginScheduled, c.pods)
	}
}

func TestAKEDACronTriggerHasRoomUnlessItIsPaused(t *testing.T) {
	for paused, pods := range map[string]int{"false": 6, "true": 0} {
		scaled := &cluster.ScaledObject{ObjectMeta: fixture.Meta(cluster.KindScaledObject, "web")}
		metav1.SetMetaDataAnnotation(&scaled.ObjectMeta, cluster.KEDAAnnotationDomain+"/paused", paused)
		scaled.Spec.Triggers = []cluster.Trigger{{Type: "cron", Metadata: cluster.TriggerMetadata{Start: "2 7 * * *", Timezone: "America/New_York", DesiredReplicas: "10"}}}
		state := fullNode(queueOf(4).With(func(a *hpa.Autoscaler) { a.Labels = map[string]string{"scaledobject.keda.sh/name": "web"} }))
		state.ScaledObjects = []*cluster.ScaledObject{scaled}
		p, _ := planner.Decide(state, planner.Memory{}, predicting(predict.On))
		wantRoom(t, "paused "+paused, p, plan.OriginScheduled, pods)
	}
}

// lunchRush remembers a week in which web's load rose from 4 to a peak two minutes after noon.
func lunchRush(peak float64) planner.Memory {
	now, totals := fixture.Now(), map[predict.Minute]float64{}
	for at := now.AddDate(0, 0, -8); at.Before(now); at = at.Add(time.Minute) {
		if totals[predict.MinuteOf(at)] = 4; at.Hour() == 12 && at.Minute() >= 2 {
			totals[predict.MinuteOf(at)] = peak
		}
	}
	series := (*predict.Series)(nil).Record(now, &predict.Load{Replicas: 4, Metric: "queue", Unit: 1}, 4, 0)
	past := series.Backfill(totals, predict.Autoscaler{Max: 400, Tolerance: 0.1}, 3*time.Minute, predict.DefaultConfig())
	var memory planner.Memory
	memory.Demand.Loads = predict.History{queueOf(4).Key(): series.Merge(past)}
	return memory
}

func TestLearnedLoadOnlyAddsRoomAndOnlyWhileItWins(t *testing.T) {
	winning, losing := lunchRush(11.5), lunchRush(11.5)
	for _, series := range losing.Demand.Loads {
		series.Score.Idle = 100 * series.Score.Saved
	}
	for name, c := range map[string]struct {
		memory planner.Memory
		mode   predict.Mode
		pods   int
		why    string
	}{
		"on":         {winning, predict.On, 8, "7 earlier days"},
		"maximum":    {lunchRush(90), predict.On, 36, "peak at 9"},
		"report":     {winning, predict.Report, 0, "--predict=report"},
		"losing":     {losing, predict.On, 0, "until its predictions win"},
		"no history": {planner.Memory{}, predict.On, 0, "the last minutes"},
	} {
		p, after := planner.Decide(fullNode(queueOf(4)), c.memory, predicting(c.mode))
		wantRoom(t, name, p, plan.OriginPredicted, c.pods)
		if len(p.Predictions) != 1 || !strings.Contains(p.Predictions[0].Why, c.why) || p.Workloads[0].DesiredReplicas != 4 || len(after.Demand.Loads) != 1 {
			t.Errorf("%s: got %+v and %+v", name, p.Predictions, p.Workloads)
		}
	}
	if !reflect.DeepEqual(lunchRush(11.5), winning) {
		t.Error("planning changed its memory")
	}

	capped := predicting(predict.On)
	capped.Grow.MaxForecastNodes = 1
	if p, _ := planner.Decide(fullNode(queueOf(4)), winning, capped); len(p.ScaleUps) != 1 || p.ScaleUps[0].Add != 1 {
		t.Errorf("with one node allowed, ordered %+v", p.ScaleUps)
	}
}

func TestANodeThatIsAboutToBeNeededIsKept(t *testing.T) {
	for mode, removals := range map[predict.Mode]int{predict.Report: 1, predict.On: 0} {
		p, _ := planner.Decide(fullNode(queueOf(4), fixture.Node("a-2", "4", "16Gi").In("a")), lunchRush(7.5), predicting(mode))
		if len(p.ScaleDowns) != removals || len(p.ScaleUps) > 0 {
			t.Errorf("%s: removes %+v, and orders %+v", mode, p.ScaleDowns, p.ScaleUps)
		}
	}
}

func TestTheForecastWaitsOutASpike(t *testing.T) {
	type step struct {
		after   time.Duration
		queue   int64
		planned int32
	}
	// The autoscaler's next step is to 8, and within a boot it would reach 40.
	for name, steps := range map[string][]step{
		"with no past, as from files": {{0, 40, 40}},
		"a rise that lasts":           {{0, 4, 4}, {10 * time.Second, 40, 8}, {50 * time.Second, 40, 8}, {10 * time.Second, 40, 40}},
		"two spikes":                  {{0, 4, 4}, {10 * time.Second, 40, 8}, {40 * time.Second, 4, 4}, {30 * time.Second, 40, 8}},
		"a spike on a lasting rise":   {{0, 4, 4}, {10 * time.Second, 20, 8}, {time.Minute, 40, 20}},
	} {
		var p *plan.Plan
		memory, now := planner.Memory{}, fixture.Now()
		for i, s := range steps {
			state := fullNode(queueOf(s.queue).ScaleUpBy(4, 15))
			now = now.Add(s.after)
			state.Now = now
			if p, memory = planner.Decide(state, memory, planner.DefaultConfig()); p.Workloads[0].PlannedReplicas != s.planned {
				t.Errorf("%s, step %d: planned for %d replicas, want %d", name, i, p.Workloads[0].PlannedReplicas, s.planned)
			}
		}
	}
}

func TestTheLoadIsTheReplicasThatWouldBeAtTheTarget(t *testing.T) {
	cpu := func() fixture.AutoscalerBuilder { return fixture.HPA("Deployment", "web", 1, 40).CPU(50, 75) }
	sampled := func(state *cluster.State, pods int) {
		samples := map[string]hpa.Sample{}
		for _, pod := range state.Pods[:pods] {
			samples[pod.Name] = hpa.Sample{Milli: 750}
		}
		state.Readings[cpu().Key()] = hpa.Readings{{Pods: samples}}
	}
	for name, c := range map[string]struct {
		scaler    fixture.AutoscalerBuilder
		change    func(*cluster.State)
		load      float64
		saturated bool
	}{
		"a queue":                     {queueOf(6), func(*cluster.State) {}, 6, false},
		"a utilization in a status":   {cpu(), func(*cluster.State) {}, 6, false},
		"a status and no pods":        {cpu(), func(s *cluster.State) { s.Pods = nil }, 6, false},
		"a status from two pods":      {cpu(), func(s *cluster.State) { s.Autoscalers[0].Status.CurrentReplicas = 2 }, 3, false},
		"a sample of each pod":        {cpu(), func(s *cluster.State) { sampled(s, 4) }, 6, false},
		"pods newer than the samples": {cpu(), func(s *cluster.State) { sampled(s, 2) }, 3, false},
		"pods at their limit": {fixture.HPA("Deployment", "web", 1, 40).CPU(50, 99), func(s *cluster.State) {
			s.Deployments[0].Spec.Template.Spec.Containers[0].Resources.Limits = fixture.Resources("1", "")
		}, 7.92, true},
	} {
		state := fullNode(c.scaler)
		c.change(state)
		_, memory := planner.Decide(state, planner.Memory{}, predicting(predict.Report))
		if s := memory.Demand.Loads[c.scaler.Key()]; math.Abs(s.Open.Load-c.load) > 0.01 || (s.SaturatedSince != 0) != c.saturated {
			t.Errorf("%s: got a load of %g, saturated since %d", name, s.Open.Load, s.SaturatedSince)
		}
	}
}

func FuzzSchedule(f *testing.F) {
	f.Add(`[{"cron": "0 8 * * 1-5", "timezone": "Europe/Berlin", "duration": "2h", "replicas": 40}]`)
	f.Add(`[{"cron": "TZ=UTC * * 30 2 *", "duration": "2562047h", "replicas": 2147483647}]`)
	f.Fuzz(func(t *testing.T, schedule string) {
		scaler := queueOf(4).With(func(a *hpa.Autoscaler) { a.Annotations = map[string]string{demand.ScheduleAnnotation: schedule} })
		if p, _ := planner.Decide(fullNode(scaler), planner.Memory{}, planner.DefaultConfig()); len(p.Placements) > int(scaler.Spec.MaxReplicas) {
			t.Errorf("%d pods are planned for", len(p.Placements))
		}
	})
}

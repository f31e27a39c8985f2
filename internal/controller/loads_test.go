package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/memory"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/predict"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// autoscale gives web four replicas, and an autoscaler that is content with them.
func (s *stage) autoscale(schedule string) *hpa.Autoscaler {
	scaler := fixture.HPA("ReplicaSet", "web", 1, 40).Queue(1, 4)
	scaler.Annotations = map[string]string{demand.ScheduleAnnotation: schedule}
	s.Do(func() { s.Add(scaler); s.Scale(s.web, 4) })
	return scaler.Autoscaler
}

func (s *stage) savedSpan(a *hpa.Autoscaler) time.Duration {
	var reader *worldtest.Process
	s.Do(func() { reader = s.NewProcess("reader") })
	history, _, err := memory.Loads{ConfigMaps: reader.Client().CoreV1().ConfigMaps(""), Prefix: "tandem-loads"}.Load(s.t.Context())
	if err != nil || history[a.Key()] == nil {
		s.t.Fatalf("got %v and error %v", history, err)
	}
	return history[a.Key()].Span()
}

func TestTheLoadHistoryOutlivesItsLeaders(t *testing.T) {
	onStage(t, func(s *stage) {
		s.options.Planner.Demand.Predict.Mode, s.options.ScanInterval = predict.Report, 30*time.Second
		a, first := s.autoscale(""), s.start()
		time.Sleep(25 * time.Minute)
		s.kill(first)
		// The successor must not save over what it has yet to read.
		s.Do(func() {
			until := time.Now().Add(3 * time.Minute)
			s.Meddle = func(call worldtest.Call) (fate worldtest.Fate) {
				if call.Verb == worldtest.GetConfigMap && strings.HasPrefix(call.Name, "tandem-loads") && call.Sent.Before(until) {
					fate.Err = apierrors.NewServiceUnavailable("busy")
				}
				return fate
			}
		})
		second := s.start()
		time.Sleep(8 * time.Minute)
		if err := second.stop(); err != nil {
			t.Fatal(err)
		}
		// The first leader's last save had 20 minutes, and the second adds the 4 or 5 since it could read them.
		if span := s.savedSpan(a); span < 24*time.Minute || span > 26*time.Minute {
			t.Errorf("%s are saved", span)
		}
	})
}

func TestAScheduledOrderIsAnnouncedWithItsReason(t *testing.T) {
	onStage(t, func(s *stage) {
		s.autoscale(`[{"cron": "20 0 * * *", "duration": "10m", "replicas": 12}]`)
		s.start()
		time.Sleep(15 * time.Minute)
		s.wantResizes("a+1")
		time.Sleep(20 * time.Minute)
		s.wantResizes("a+1", "a+2")
		time.Sleep(10 * time.Minute)
		s.wantResizes("a+1", "a+2", "a-1", "a-1")
		s.Do(func() {
			const want = "Group a grows for 8 scheduled pods of ReplicaSet/web in default: its schedule has 12 replicas from Sat 00:20 UTC, for 10m0s"
			if !slices.ContainsFunc(s.Events, func(e *corev1.Event) bool { return e.Reason == "PredictedScaleUp" && e.Message == want }) {
				t.Errorf("no event says %q", want)
			}
		})
	})
}

func TestThePastIsFilledFromPrometheus(t *testing.T) {
	const query = `sum(rate(container_cpu_usage_seconds_total{namespace="default",pod=~"web-[bcdfghjklmnpqrstvwxz2456789]{1,10}-[bcdfghjklmnpqrstvwxz2456789]{5}",container!="",container!="POD"}[2m]))`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start, _ := strconv.ParseInt(r.FormValue("start"), 10, 64)
		end, _ := strconv.ParseInt(r.FormValue("end"), 10, 64)
		if r.URL.Path != "/prom/api/v1/query_range" || r.FormValue("query") != query || r.FormValue("step") != "60" || (end-start)/60 > 11000 || r.Header.Get("Authorization") != "Bearer secret" {
			t.Errorf("asked %s for %v", r.URL, r.Form)
		}
		var values []json.RawMessage
		for at := start; at <= end; at += 60 {
			cores := 2
			if time.Unix(at, 0).UTC().Hour() == 9 {
				cores = 10
			}
			values = append(values, fmt.Appendf(nil, `[%d,"%d"]`, at, cores))
		}
		list, _ := json.Marshal(values)
		_, _ = fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":%s}]}}`, list)
	}))
	defer server.Close()
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("secret\n"), 0o600); err != nil {
		t.Fatal(err)
	}

	options := DefaultOptions()
	options.History = HistoryOptions{PrometheusURL: server.URL + "/prom", PrometheusTokenFile: token}
	b, scaler := newBackfiller(&Controller{options: options}), fixture.HPA("Deployment", "web", 1, 40).CPU(50, 50)
	history := predict.History{scaler.Key(): (*predict.Series)(nil).Record(fixture.Now(), &predict.Load{Replicas: 4, Metric: "cpu", Unit: 0.5}, 4, 0)}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	b.request(&cluster.State{Autoscalers: []*hpa.Autoscaler{scaler.Autoscaler}}, &plan.Plan{NodeGroups: []plan.NodeGroup{{BootTime: plan.Duration(3 * time.Minute)}}}, history)
	b.fill(ctx, <-b.work)
	if s := b.merge(history)[scaler.Key()]; !s.Filled || s.Span() < predict.Past || !s.Score.Wins(options.Planner.Demand.Predict) {
		t.Errorf("got %s of history, and the score %+v", s.Span(), s.Score)
	}
}

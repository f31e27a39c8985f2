package telemetry

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tandem/tandem/internal/plan"
)

func request(handler http.Handler, method, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(method, path, nil))
	return response
}

func TestHealthCheck(t *testing.T) {
	type loop func(*Routes)
	none, failing := loop(func(*Routes) {}), loop((*Routes).LoopBegan)
	working := loop(func(r *Routes) { r.LoopBegan(); r.LoopSucceeded() })
	for name, c := range map[string]struct {
		first, then loop
		// failsAfter is in minutes, and 0 for never.
		failsAfter int
	}{
		"a standby":             {none, none, 0},
		"a working loop":        {working, working, 0},
		"a stuck loop":          {working, none, 11},
		"a failing loop":        {working, failing, 16},
		"a loop that never ran": {failing, failing, 21},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := NewRoutes(DefaultRoutesConfig(), prometheus.NewRegistry())
				c.first(r)
				got := 0
				for minute := 1; minute < 60 && got == 0; minute++ {
					time.Sleep(time.Minute)
					c.then(r)
					if request(r.monitoring(), http.MethodGet, "/health-check").Code == http.StatusInternalServerError {
						got = minute
					}
				}
				if got != c.failsAfter {
					t.Errorf("failed after %d minutes, want %d", got, c.failsAfter)
				}
			})
		})
	}
}

func TestTheProfilerAndThePlanAreNotOnTheMetricsPortByDefault(t *testing.T) {
	r := NewRoutes(DefaultRoutesConfig(), prometheus.NewRegistry())
	for path, want := range map[string]int{"/metrics": http.StatusOK, "/debug/pprof/": http.StatusNotFound, "/plan": http.StatusNotFound} {
		if got := request(r.monitoring(), http.MethodGet, path).Code; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
	r.config.Profiling = true
	if got := request(r.monitoring(), http.MethodGet, "/debug/pprof/goroutine").Code; got != http.StatusOK {
		t.Errorf("with profiling: got %d", got)
	}
}

func TestThePlanRouteIsReadOnlyJSON(t *testing.T) {
	r := NewRoutes(RoutesConfig{PlanAddress: ":0"}, nil)
	if got := request(r.planRoute(), http.MethodGet, "/plan").Code; got != http.StatusServiceUnavailable {
		t.Errorf("before the first plan: got %d", got)
	}
	r.Publish(&plan.LiveReport{Plan: &plan.Plan{ScaleUps: []plan.ScaleUp{{NodeGroup: "<b>", Add: 3}}}})
	if body := request(r.planRoute(), http.MethodGet, "/plan").Body.String(); !strings.Contains(body, `{"nodeGroup":"\u003cb\u003e","add":3`) {
		t.Errorf("got %s", body)
	}
	r.Publish(&plan.LiveReport{Plan: &plan.Plan{Unplaced: []plan.Unplaced{{Pod: "shop/web-1"}, {Pod: "shop/web-2"}}}})
	for path, grouped := range map[string]bool{"/plan": false, "/plan?grouped": true, "/live?grouped": true} {
		if body := request(r.planRoute(), http.MethodGet, path).Body.String(); strings.Contains(body, `"pods":["shop/web-1","shop/web-2"]`) != grouped {
			t.Errorf("%s: got %s", path, body)
		}
	}
	if got := request(r.planRoute(), http.MethodPost, "/plan").Code; got != http.StatusMethodNotAllowed {
		t.Errorf("POST: got %d", got)
	}
}

func TestThePlanListensOnLoopbackUnlessToldOtherwise(t *testing.T) {
	for given, want := range map[string]string{"": "", "8086": "127.0.0.1:8086", ":8086": "127.0.0.1:8086", "0.0.0.0:8086": "0.0.0.0:8086", "[::1]:8086": "[::1]:8086"} {
		if got := loopbackByDefault(given); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}

func TestABusyPortNamesItsFlag(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	_, err = NewRoutes(RoutesConfig{Address: "127.0.0.1:0", PlanAddress: taken.Addr().String()}, prometheus.NewRegistry()).Listen(t.Context())
	if err == nil || !strings.HasPrefix(err.Error(), "--plan-address: ") {
		t.Errorf("got %v", err)
	}
}

func TestThePageShowsTheLatestDecisionsOnceEach(t *testing.T) {
	r := NewRoutes(RoutesConfig{PlanAddress: ":0"}, nil)
	r.Publish(&plan.LiveReport{Plan: &plan.Plan{}, Operations: []plan.Operation{{ID: "order-7", Awaited: 2}}})
	events := NewEvents(nil, EventsConfig{Decisions: r.Decisions})
	events.Status(ScaledUpGroup, "forgotten")
	for i := range keptDecisions - 1 {
		events.Status(ScaledUpGroup, fmt.Sprint("raised <b> to ", i))
		events.Status(ClusterUnhealthy, "again and again")
	}
	response := request(r.planRoute(), http.MethodGet, "/")
	for text, want := range map[string]int{"order-7": 1, "2 yet to register": 1, "raised &lt;b&gt; to": keptDecisions - 1, "again and again": 1, "forgotten": 0} {
		if got := strings.Count(response.Body.String(), text); got != want {
			t.Errorf("the page has %q %d times, want %d", text, got, want)
		}
	}
	if response.Header().Get("Refresh") == "" {
		t.Error("the page does not keep itself current")
	}
}

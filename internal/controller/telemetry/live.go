package telemetry

import (
	"encoding/json"
	"io"
	"net/http"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/report"
)

// refreshSeconds is how often a browser loads the live page again. The page has no script.
const refreshSeconds = "10"

const jsonType = "application/json"

// Publish makes live what the plan's routes show. Nobody modifies it afterwards.
func (r *Routes) Publish(live *plan.LiveReport) {
	if r.config.PlanAddress != "" {
		r.live.Store(live)
	}
}

func (r *Routes) planRoute() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /plan", r.latest(jsonType, func(w io.Writer, live *plan.LiveReport) error { return json.NewEncoder(w).Encode(live.Plan) }))
	mux.Handle("GET /live", r.latest(jsonType, func(w io.Writer, live *plan.LiveReport) error { return json.NewEncoder(w).Encode(live) }))
	page := r.latest("text/html; charset=utf-8", func(w io.Writer, live *plan.LiveReport) error {
		return report.Write(w, live, report.Options{Format: report.HTML})
	})
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Refresh", refreshSeconds)
		page(w, request)
	})
	return mux
}

func (r *Routes) latest(contentType string, write func(io.Writer, *plan.LiveReport) error) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		published := r.live.Load()
		if published == nil {
			http.Error(w, "no plan yet: this replica is starting, or is a standby", http.StatusServiceUnavailable)
			return
		}
		live := *published
		live.Decisions = r.Decisions.list()
		shown := &live
		if contentType == jsonType && request.URL.Query().Has("grouped") {
			shown = report.Grouped(shown, false)
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if err := write(w, shown); err != nil {
			klog.FromContext(request.Context()).V(2).Info("Could not send the plan", "err", err)
		}
	}
}

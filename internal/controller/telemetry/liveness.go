package telemetry

import (
	"fmt"
	"net/http"
	"sync"
	"time"
)

// liveness says whether the loop still turns. A standby, which runs none, is healthy.
type liveness struct {
	config RoutesConfig

	mu                       sync.Mutex
	began, active, succeeded time.Time
}

func (h *liveness) problem() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.began.IsZero():
	case h.succeeded.IsZero():
		if age := time.Since(h.began); age > h.config.MaxStartupTime {
			return fmt.Sprintf("no loop has succeeded in the %s since the first began", age.Round(time.Second))
		}
	case time.Since(h.active) > h.config.MaxInactivity:
		return fmt.Sprintf("no loop has begun for %s", time.Since(h.active).Round(time.Second))
	case time.Since(h.succeeded) > h.config.MaxFailingTime:
		return fmt.Sprintf("no loop has succeeded for %s", time.Since(h.succeeded).Round(time.Second))
	}
	return ""
}

// ServeHTTP answers /health-check.
func (h *liveness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if problem := h.problem(); problem != "" {
		http.Error(w, problem, http.StatusInternalServerError)
		return
	}
	fmt.Fprint(w, "OK")
}

// LoopBegan tells the health check that the loop is alive.
func (r *Routes) LoopBegan() {
	r.health.mu.Lock()
	defer r.health.mu.Unlock()
	r.health.active = time.Now()
	if r.health.began.IsZero() {
		r.health.began = r.health.active
	}
}

// LoopSucceeded tells the health check that a plan was made.
func (r *Routes) LoopSucceeded() {
	r.health.mu.Lock()
	defer r.health.mu.Unlock()
	r.health.succeeded = time.Now()
}

package telemetry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/plan"
)

// RoutesConfig says what is served, and where.
type RoutesConfig struct {
	// Address serves /metrics and /health-check; empty serves nothing (--address).
	Address string
	// Profiling adds /debug/pprof to Address (--profiling).
	Profiling bool
	// PlanAddress serves the live page, /live and /plan. Empty is off, and an address
	// with no host listens on loopback (--plan-address).
	PlanAddress string

	// The health check fails after MaxInactivity with no loop (--max-inactivity),
	// MaxFailingTime with no successful one (--max-failing-time), or MaxStartupTime
	// with no first success (--max-startup-time).
	MaxInactivity  time.Duration
	MaxFailingTime time.Duration
	MaxStartupTime time.Duration
}

// DefaultRoutesConfig returns Cluster Autoscaler's defaults.
func DefaultRoutesConfig() RoutesConfig {
	return RoutesConfig{
		Address:        ":8085",
		MaxInactivity:  10 * time.Minute,
		MaxFailingTime: 15 * time.Minute,
		MaxStartupTime: 20 * time.Minute,
	}
}

// Routes serves the health check, the metrics, the profiler and the latest plan. It is
// safe for concurrent use.
type Routes struct {
	// Decisions is nil if no page would show them.
	Decisions *Decisions

	config  RoutesConfig
	metrics prometheus.Gatherer
	health  liveness
	live    atomic.Pointer[plan.LiveReport]
}

// NewRoutes returns routes that listen nowhere until Listen.
func NewRoutes(config RoutesConfig, metrics prometheus.Gatherer) *Routes {
	r := &Routes{config: config, metrics: metrics, health: liveness{config: config}}
	if config.PlanAddress != "" {
		r.Decisions = &Decisions{}
	}
	return r
}

// Listen serves the configured addresses until stop is called.
func (r *Routes) Listen(ctx context.Context) (stop func(), err error) {
	stopMonitoring, err := serve(ctx, "address", r.config.Address, r.monitoring())
	if err != nil {
		return nil, err
	}
	stopPlan, err := serve(ctx, "plan-address", loopbackByDefault(r.config.PlanAddress), r.planRoute())
	if err != nil {
		stopMonitoring()
		return nil, err
	}
	return func() { stopMonitoring(); stopPlan() }, nil
}

func (r *Routes) monitoring() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /health-check", &r.health)
	mux.Handle("GET /metrics", promhttp.HandlerFor(r.metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	if r.config.Profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

// loopbackByDefault completes "PORT" and ":PORT". The plan names workloads, so it
// reaches the network only if a host such as 0.0.0.0 is spelled out.
func loopbackByDefault(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && host == "" {
		return net.JoinHostPort("127.0.0.1", port)
	}
	if address != "" && !strings.Contains(address, ":") {
		return net.JoinHostPort("127.0.0.1", address)
	}
	return address
}

func serve(ctx context.Context, flag, address string, handler http.Handler) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	log := klog.FromContext(ctx)
	log.Info("Listening", flag, listener.Addr().String())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error(err, "Stopped listening", flag, address)
		}
	}()
	return func() {
		_ = server.Close()
		<-stopped
	}, nil
}

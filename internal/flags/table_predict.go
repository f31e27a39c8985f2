package flags

import (
	"errors"
	"net/url"
	"time"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/predict"
)

func predictFlags(s *Settings) topic {
	c, history := &s.Planner.Demand.Predict, &s.History
	timezone := parsed("zone", &c.Location, time.LoadLocation, (*time.Location).String)
	address := text(&history.PrometheusURL).must("be an http or https URL", func() bool {
		u, err := url.Parse(history.PrometheusURL)
		return history.PrometheusURL == "" || err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
	})
	return topic{"Predicting load", Planning, []flag{
		{"predict", oneOf(&c.Mode, predict.Off, predict.Report, predict.On), "`report` learns each autoscaled workload's load, and scores its predictions; `on` also has nodes ready for them, and for CronJobs and KEDA cron triggers.", added},
		{"predict-quantile", number(&c.Quantile, 0.05, 0.99), "The share of past rises that there is room for. More costs more, and waits less.", added},
		{"predict-timezone", timezone, "The time zone whose clocks the load follows, such as `Europe/Berlin`.", added},
		{"predict-config-map-name", text(&history.ConfigMap), "The prefix of the eight ConfigMaps that keep the load history; empty keeps none.", added},
		{"predict-prometheus-url", address, "A Prometheus server, from which `run` fills the past of workloads that it has not seen before.", added},
		{"predict-prometheus-token-file", text(&history.PrometheusTokenFile), "Path of a bearer token for that server.", added},
	}}
}

func (s *Settings) checkPredict() error {
	if demand := s.Planner.Demand; demand.Predict.Learns() && demand.HPA.Mode == hpa.ModeOff {
		return errors.New("--predict needs --hpa-mode=forecast or drive")
	}
	return nil
}

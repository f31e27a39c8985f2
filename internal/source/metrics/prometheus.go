package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	prometheusapi "github.com/prometheus/client_golang/api"
	prometheusv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/predict"
)

const (
	// LoadQueryAnnotation, on an autoscaler, is PromQL for the total of its metric over all pods.
	LoadQueryAnnotation = "tandem.autoscaling/load-query"
	// longestRange keeps a query under Prometheus's limit of 11,000 points.
	longestRange = 5 * 24 * time.Hour
	queryTimeout = time.Minute
)

// Prometheus reads workloads' past load from a server's range API.
type Prometheus struct{ URL, TokenFile string }

// Totals returns, by the minute, the sum over a workload's pods of one of its autoscaler's metrics.
func (p Prometheus) Totals(ctx context.Context, a *hpa.Autoscaler, metric string, from, to time.Time) (map[predict.Minute]float64, error) {
	query, err := loadQuery(a, metric)
	if err != nil {
		return nil, err
	}
	carrier := prometheusapi.DefaultRoundTripper
	if p.TokenFile != "" {
		if carrier, err = transport.NewBearerAuthWithRefreshRoundTripper("", p.TokenFile, carrier); err != nil {
			return nil, err
		}
	}
	client, err := prometheusapi.NewClient(prometheusapi.Config{Address: p.URL, Client: &http.Client{Transport: carrier, Timeout: queryTimeout}})
	if err != nil {
		return nil, err
	}
	totals := map[predict.Minute]float64{}
	for start := from; start.Before(to); start = start.Add(longestRange) {
		span := prometheusv1.Range{Start: start, End: start.Add(min(longestRange, to.Sub(start))), Step: time.Minute}
		value, _, err := prometheusv1.NewAPI(client).QueryRange(ctx, query, span)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", query, err)
		}
		matrix, _ := value.(model.Matrix)
		if len(matrix) > 1 {
			return nil, fmt.Errorf("%s gives %d series; sum them into one", query, len(matrix))
		}
		for _, series := range matrix {
			for _, sample := range series.Values {
				totals[predict.MinuteOf(sample.Timestamp.Time())] = float64(sample.Value)
			}
		}
	}
	if len(totals) == 0 {
		return nil, errors.New(query + " gives no samples")
	}
	return totals, nil
}

// loadQuery knows cAdvisor's series, and tells a workload's pods by the names that its controller gives them.
func loadQuery(a *hpa.Autoscaler, metric string) (string, error) {
	if query := a.Annotations[LoadQueryAnnotation]; query != "" {
		return query, nil
	}
	const random = "-[bcdfghjklmnpqrstvwxz2456789]"
	pods := regexp.QuoteMeta(a.Spec.ScaleTargetRef.Name)
	switch a.Spec.ScaleTargetRef.Kind {
	case cluster.KindStatefulSet:
		pods += "-[0-9]+"
	case cluster.KindReplicaSet, cluster.KindReplicationController:
		pods += random + "{5}"
	default:
		pods += random + "{1,10}" + random + "{5}"
	}
	for _, spec := range a.Spec.Metrics {
		containers := `container!="",container!="POD"`
		if spec.ContainerResource != nil {
			containers = fmt.Sprintf("container=%q", spec.ContainerResource.Container)
		}
		selector := fmt.Sprintf("{namespace=%q,pod=~%q,%s}", a.Namespace, pods, containers)
		switch {
		case spec.Name() != metric || spec.Resource == nil && spec.ContainerResource == nil:
		case metric == string(corev1.ResourceCPU):
			return "sum(rate(container_cpu_usage_seconds_total" + selector + "[2m]))", nil
		case metric == string(corev1.ResourceMemory):
			return "sum(container_memory_working_set_bytes" + selector + ")", nil
		}
	}
	return "", fmt.Errorf("the metric %s needs the annotation %s, with a query for its total", metric, LoadQueryAnnotation)
}

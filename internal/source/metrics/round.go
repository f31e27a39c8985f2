package metrics

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/tandem/tandem/hpa"
)

// podsPerRequest is about how many pods' samples cost as much as one more request.
const podsPerRequest = 50

var errEmptyAnswer = errors.New("the answer has no values")

// Round reads the metrics of autoscalers that are evaluated at the same time,
// which lets them share requests. It is safe for concurrent use.
type Round struct {
	client *Client
	// wholeNamespace holds the namespaces for which one list of every pod's usage is cheapest.
	wholeNamespace map[string]bool
	usage          memo[usageQuery, usageByPod]
}

type usageQuery struct{ namespace, selector string }

// NewRound prepares to read the given inputs. pods are all of the cluster's.
func (c *Client) NewRound(inputs []hpa.Input, pods []*corev1.Pod) *Round {
	// savings is what separate lists would cost, less what one would.
	savings := map[string]int{}
	for _, in := range inputs {
		if slices.ContainsFunc(in.Autoscaler.Spec.Metrics, readsUsage) {
			savings[in.Autoscaler.Namespace] += podsPerRequest + len(in.Target.Pods)
		}
	}
	r := &Round{client: c, wholeNamespace: map[string]bool{}}
	if len(savings) == 0 {
		return r
	}
	for _, pod := range pods {
		if _, wanted := savings[pod.Namespace]; wanted {
			savings[pod.Namespace]--
		}
	}
	for namespace, saved := range savings {
		r.wholeNamespace[namespace] = saved > podsPerRequest
	}
	return r
}

// Read reads all of one autoscaler's metrics at once. No Reading is left empty, but
// like the stock controller it asks nothing for a target that someone else has put at zero.
func (r *Round) Read(ctx context.Context, in hpa.Input) hpa.Readings {
	if paused(in) {
		return nil
	}
	return r.readSome(ctx, in, func(hpa.MetricSpec) bool { return true })
}

func paused(in hpa.Input) bool {
	conditions := in.Autoscaler.Status.Conditions
	has := func(kind autoscalingv2.HorizontalPodAutoscalerConditionType, status corev1.ConditionStatus, reason string) bool {
		return slices.ContainsFunc(conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
			return c.Type == kind && c.Status == status && (reason == "" || c.Reason == reason)
		})
	}
	// An autoscaler that may reach zero itself writes its status only after the scale.
	return in.Target.Replicas == 0 && !has(autoscalingv2.ScaledToZero, corev1.ConditionTrue, "") &&
		(in.Autoscaler.MinReplicas() > 0 || has(autoscalingv2.ScalingActive, corev1.ConditionFalse, "ScalingDisabled"))
}

func (r *Round) readSome(ctx context.Context, in hpa.Input, wanted func(hpa.MetricSpec) bool) hpa.Readings {
	readings := make(hpa.Readings, len(in.Autoscaler.Spec.Metrics))
	var wg sync.WaitGroup
	for i, m := range in.Autoscaler.Spec.Metrics {
		if !wanted(m) {
			continue
		}
		wg.Go(func() {
			reading, err := r.read(ctx, in, m)
			if err == nil && len(reading.Pods) == 0 && reading.Total == nil {
				err = errEmptyAnswer
			}
			if err != nil {
				reading = hpa.Reading{Error: err.Error()}
			}
			readings[i] = reading
		})
	}
	wg.Wait()
	return readings
}

func (r *Round) read(ctx context.Context, in hpa.Input, m hpa.MetricSpec) (hpa.Reading, error) {
	namespace := in.Autoscaler.Namespace
	series, err := seriesSelector(m)
	switch {
	case err != nil:
		return hpa.Reading{}, err
	case m.External != nil:
		return r.client.readExternal(ctx, namespace, m.Name(), series)
	case m.Object != nil:
		return r.client.readObject(ctx, namespace, m.Object.DescribedObject, m.Name(), series)
	case len(in.Target.Pods) == 0:
		return hpa.Reading{}, errors.New("the workload has no pods")
	case m.Pods != nil:
		return r.client.readPods(ctx, namespace, in.Target.Selector, m.Name(), series)
	}
	query := usageQuery{namespace, in.Target.Selector}
	if r.wholeNamespace[namespace] {
		query.selector = ""
	}
	usage, err := r.usage.get(ctx, query, func() (usageByPod, error) { return r.client.listUsage(ctx, query) })
	return usage.reading(m, in.Target.Pods), err
}

func seriesSelector(m hpa.MetricSpec) (string, error) {
	if m.Selector() == nil {
		return "", nil
	}
	selector, err := metav1.LabelSelectorAsSelector(m.Selector())
	if err != nil {
		return "", fmt.Errorf("its selector is invalid: %w", err)
	}
	return selector.String(), nil
}

// api is one of the three metrics APIs, with the versions whose answers decode alike.
type api struct {
	group    string
	versions []string
	lane     lane
}

func (c *Client) ask(ctx context.Context, api api, segments []string, query url.Values, into any) error {
	prefix, err := c.discovery.api(ctx, api.group, api.versions...)
	if err != nil {
		return err
	}
	location, err := join(prefix, segments...)
	if err != nil {
		return err
	}
	if err := c.get(ctx, api.lane, location, query, into); err != nil {
		return fmt.Errorf("%s: %w", api.group, err)
	}
	return nil
}

func (c *Client) listUsage(ctx context.Context, query usageQuery) (usageByPod, error) {
	var list metricsv1beta1.PodMetricsList
	err := c.ask(ctx, api{metricsv1beta1.GroupName, []string{"v1", "v1beta1"}, c.resource},
		[]string{"namespaces", query.namespace, "pods"}, url.Values{"labelSelector": {query.selector}}, &list)
	usage := make(usageByPod, len(list.Items))
	for i := range list.Items {
		usage[list.Items[i].Name] = &list.Items[i]
	}
	return usage, err
}

func (c *Client) listCustom(ctx context.Context, segments []string, pods, series string) ([]customv1beta2.MetricValue, error) {
	var list customv1beta2.MetricValueList
	err := c.ask(ctx, api{customv1beta2.GroupName, []string{"v1beta2", "v1beta1"}, c.custom},
		segments, url.Values{"labelSelector": {pods}, "metricLabelSelector": {series}}, &list)
	return list.Items, err
}

func (c *Client) readPods(ctx context.Context, namespace, pods, metric, series string) (hpa.Reading, error) {
	values, err := c.listCustom(ctx, []string{"namespaces", namespace, "pods", customv1beta2.AllObjects, metric}, pods, series)
	reading := hpa.Reading{Pods: make(map[string]hpa.Sample, len(values))}
	for _, value := range values {
		reading.Pods[value.DescribedObject.Name] = customSample(value)
	}
	return reading, err
}

func (c *Client) readObject(ctx context.Context, namespace string, object autoscalingv2.CrossVersionObjectReference, metric, series string) (hpa.Reading, error) {
	// A Namespace is always the autoscaler's own, whatever its name.
	segments := []string{"namespaces", namespace, "metrics", metric}
	if kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind(); kind != (schema.GroupKind{Kind: "Namespace"}) {
		_, resource, err := c.discovery.resource(ctx, kind)
		if err != nil {
			return hpa.Reading{}, err
		}
		segments = []string{"namespaces", namespace, schema.GroupResource{Group: kind.Group, Resource: resource}.String(), object.Name, metric}
	}
	values, err := c.listCustom(ctx, segments, "", series)
	if err != nil {
		return hpa.Reading{}, err
	}
	if len(values) != 1 {
		return hpa.Reading{}, fmt.Errorf("the answer has %d values for one object", len(values))
	}
	return hpa.Reading{Total: new(customSample(values[0]))}, nil
}

func (c *Client) readExternal(ctx context.Context, namespace, metric, series string) (hpa.Reading, error) {
	var list externalv1beta1.ExternalMetricValueList
	// The stock client sends the name in lower case, so that is how adapters know it.
	err := c.ask(ctx, api{externalv1beta1.GroupName, []string{"v1beta1"}, c.external},
		[]string{"namespaces", namespace, strings.ToLower(metric)}, url.Values{"labelSelector": {series}}, &list)
	return sumSeries(list.Items), err
}

// Package metricsapi stands in for metrics-server and a metrics adapter, behind
// a test cluster's aggregation layer.
package metricsapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/tandem/tandem/test/harness"
)

// Server holds metric values by name. One that has no value fails.
type Server struct {
	cluster *harness.Cluster

	mu     sync.Mutex
	values map[string]resource.Quantity
}

// New returns a Server that serves no API yet.
func New(c *harness.Cluster) *Server {
	return &Server{cluster: c, values: map[string]resource.Quantity{}}
}

// Set gives a metric a value. That of "cpu", or of a metric of pods, is shared among the ready pods asked about.
func (s *Server) Set(metric, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[metric] = resource.MustParse(value)
}

// Fail makes requests for a metric fail until it is Set again.
func (s *Server) Fail(metric string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.values, metric)
}

// ServeResource installs metrics.k8s.io.
func (s *Server) ServeResource() {
	s.serve(metricsv1beta1.SchemeGroupVersion, "PodMetricsList", "pods", s.usage)
}

// ServeCustom installs custom.metrics.k8s.io.
func (s *Server) ServeCustom() {
	s.serve(customv1beta2.SchemeGroupVersion, "MetricValueList", "{resource}/{name}/{metric}", s.custom)
}

// ServeExternal installs external.metrics.k8s.io.
func (s *Server) ServeExternal() {
	s.serve(externalv1beta1.SchemeGroupVersion, "ExternalMetricValueList", "{metric}", s.external)
}

func (s *Server) serve(api schema.GroupVersion, kind, route string, answer func(*http.Request) (runtime.Object, error)) {
	root, mux := "GET /apis/"+api.String(), http.NewServeMux()
	mux.HandleFunc(root, func(w http.ResponseWriter, _ *http.Request) {
		write(w, http.StatusOK, metav1.Unversioned.WithKind("APIResourceList"), &metav1.APIResourceList{
			GroupVersion: api.String(),
			APIResources: []metav1.APIResource{{Name: "pods", Namespaced: true, Kind: kind, Verbs: []string{"get"}}},
		})
	})
	mux.HandleFunc(root+"/namespaces/{namespace}/"+route, func(w http.ResponseWriter, r *http.Request) {
		if list, err := answer(r); err != nil {
			write(w, http.StatusInternalServerError, metav1.Unversioned.WithKind("Status"), &apierrors.NewInternalError(err).ErrStatus)
		} else {
			write(w, http.StatusOK, api.WithKind(kind), list)
		}
	})
	s.cluster.ServeAPI(api.Group, api.Version, mux)
}

func write(w http.ResponseWriter, code int, kind schema.GroupVersionKind, object runtime.Object) {
	object.GetObjectKind().SetGroupVersionKind(kind)
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	// It fails only if the caller has gone.
	_ = json.NewEncoder(w).Encode(object)
}

func (s *Server) value(metric string) (resource.Quantity, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, set := s.values[metric]
	if !set {
		return value, fmt.Errorf("the source of %s is down", metric)
	}
	return value, nil
}

// share gives the ready pods that a request selects, and each one's part of a metric.
func (s *Server) share(r *http.Request, metric string) (ready []*corev1.Pod, part resource.Quantity, err error) {
	total, err := s.value(metric)
	if err != nil {
		return nil, part, err
	}
	pods, err := s.cluster.Client.CoreV1().Pods(r.PathValue("namespace")).List(r.Context(), metav1.ListOptions{LabelSelector: r.FormValue("labelSelector")})
	if err != nil {
		return nil, part, err
	}
	for i := range pods.Items {
		if harness.Ready(&pods.Items[i]) {
			ready = append(ready, &pods.Items[i])
		}
	}
	return ready, *resource.NewMilliQuantity(total.MilliValue()/int64(max(len(ready), 1)), resource.DecimalSI), nil
}

func (s *Server) usage(r *http.Request) (runtime.Object, error) {
	pods, cpu, err := s.share(r, "cpu")
	var list metricsv1beta1.PodMetricsList
	for _, pod := range pods {
		list.Items = append(list.Items, metricsv1beta1.PodMetrics{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels},
			Timestamp:  metav1.Now(), Window: metav1.Duration{Duration: time.Second},
			Containers: []metricsv1beta1.ContainerMetrics{{Name: pod.Spec.Containers[0].Name, Usage: corev1.ResourceList{corev1.ResourceCPU: cpu}}},
		})
	}
	return &list, err
}

func (s *Server) custom(r *http.Request) (runtime.Object, error) {
	var list customv1beta2.MetricValueList
	metric := r.PathValue("metric")
	add := func(name string, value resource.Quantity) {
		list.Items = append(list.Items, customv1beta2.MetricValue{
			DescribedObject: corev1.ObjectReference{Namespace: r.PathValue("namespace"), Name: name},
			Metric:          customv1beta2.MetricIdentifier{Name: metric}, Timestamp: metav1.Now(), Value: value,
		})
	}
	if name := r.PathValue("name"); name != customv1beta2.AllObjects {
		value, err := s.value(metric)
		add(name, value)
		return &list, err
	}
	pods, part, err := s.share(r, metric)
	for _, pod := range pods {
		add(pod.Name, part)
	}
	return &list, err
}

func (s *Server) external(r *http.Request) (runtime.Object, error) {
	metric := r.PathValue("metric")
	value, err := s.value(metric)
	return &externalv1beta1.ExternalMetricValueList{
		Items: []externalv1beta1.ExternalMetricValue{{MetricName: metric, Timestamp: metav1.Now(), Value: value}},
	}, err
}

package hpa_test

import (
	"fmt"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/hpa"
)

// Metrics and behaviors, as YAML.
const (
	cpuAt60     = `{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}`
	queueEach30 = `{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 30}}}`
	queueAt30   = `{type: External, external: {metric: {name: queue}, target: {type: Value, value: 30}}}`
	queueOr7    = `{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 30}, fallback: {replicas: 7}}}`
	noWindow    = `behavior: {scaleDown: {stabilizationWindowSeconds: 0}}`
)

// scene is one autoscaler that a test moves through time.
type scene struct {
	hpa.Input
	t       *testing.T
	cfg     hpa.Config
	history hpa.History
	events  []string
}

// newScene has a native autoscaler, forecast, whose spec is the given YAML fields, and ready pods that request 500m.
func newScene(t *testing.T, replicas int32, fields ...string) *scene {
	t.Helper()
	a := &hpa.Autoscaler{
		TypeMeta: metav1.TypeMeta{Kind: hpa.NativeKind},
		Spec:     hpa.Spec{MaxReplicas: 200, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"}},
	}
	for _, field := range fields {
		if err := yaml.UnmarshalStrict([]byte(field), &a.Spec); err != nil {
			t.Fatal(err)
		}
	}
	a.Default()
	if err := a.Validate(); err != nil {
		t.Fatal(err)
	}
	s := &scene{t: t, cfg: hpa.DefaultConfig(), Input: hpa.Input{
		Now: time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC), Autoscaler: a,
		Target: hpa.Target{Selector: "app=web", Template: &corev1.PodTemplateSpec{Spec: requesting("500m")}},
	}}
	return s.running(replicas, 0)
}

func on(metrics ...string) string {
	list := ""
	for _, m := range metrics {
		list += "\n- " + m
	}
	return "metrics:" + list
}

func requesting(cpu string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{
		Name: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
	}}}
}

func (s *scene) driven() *scene {
	s.Autoscaler.Kind = hpa.Kind
	return s
}

// running sets the replicas, and gives each a pod.
func (s *scene) running(ready, pending int32) *scene {
	s.Target.Replicas, s.Target.StatusReplicas, s.Target.Pods = ready+pending, ready+pending, nil
	longAgo := metav1.NewTime(s.Now.Add(-time.Hour))
	for i := range ready + pending {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("web-", i)}, Spec: requesting("500m")}
		pod.Status.Phase = corev1.PodPending
		if i < ready {
			pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &longAgo, Conditions: []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: longAgo},
			}}
		}
		s.Target.Pods = append(s.Target.Pods, pod)
	}
	return s
}

func (s *scene) resized(cpu string) *scene {
	for _, pod := range s.Target.Pods {
		pod.Spec = requesting(cpu)
	}
	return s
}

// using gives the running pods these millicores in turn.
func (s *scene) using(milli ...int64) *scene {
	samples := map[string]hpa.Sample{}
	for i, pod := range s.Target.Pods {
		if pod.Status.Phase == corev1.PodRunning {
			samples[pod.Name] = hpa.Sample{Milli: milli[i%len(milli)]}
		}
	}
	s.Readings = hpa.Readings{{Pods: samples}}
	return s
}

func (s *scene) totals(values ...int64) *scene {
	s.Readings = nil
	for _, value := range values {
		s.Readings = append(s.Readings, hpa.Reading{Total: &hpa.Sample{Milli: 1000 * value}})
	}
	return s
}

func (s *scene) failing() *scene {
	s.Readings = hpa.Readings{{Error: "adapter is down"}}
	return s
}

func (s *scene) withStatus(text string) *scene {
	s.t.Helper()
	s.Autoscaler.Status = hpa.Status{}
	if err := yaml.UnmarshalStrict([]byte(text), &s.Autoscaler.Status); err != nil {
		s.t.Fatal(err)
	}
	return s
}

func (s *scene) after(d time.Duration) *scene {
	s.Now = s.Now.Add(d)
	return s
}

// watch decides without acting, as a forecast does.
func (s *scene) watch() (d hpa.Decision) {
	d, s.history = hpa.Decide(s.Input, s.history, s.cfg)
	return d
}

// sync decides and acts. New pods are ready at once.
func (s *scene) sync() hpa.Decision {
	d := s.watch()
	status, events := d.Outcome(nil)
	s.Autoscaler.Status = status
	for _, e := range events {
		s.events = append(s.events, e.Reason)
	}
	if d.Desired != d.Current {
		s.history = s.history.Scaled(d.Current, d.Desired, s.Now)
		s.running(d.Desired, 0)
	}
	return d
}

func (s *scene) expect(desired int32) hpa.Decision {
	s.t.Helper()
	d := s.sync()
	if d.Desired != desired {
		s.t.Fatalf("desired %d replicas, want %d (%s)", d.Desired, desired, d.Why)
	}
	return d
}

func (s *scene) expectHalt(halt hpa.Halt) hpa.Decision {
	s.t.Helper()
	d := s.expect(s.Target.Replicas)
	if d.Halt != halt {
		s.t.Fatalf("halt is %q, want %q (%s)", d.Halt, halt, d.Why)
	}
	return d
}

func (s *scene) expectCondition(kind autoscalingv2.HorizontalPodAutoscalerConditionType, want string) {
	s.t.Helper()
	got := "absent"
	for _, c := range s.Autoscaler.Status.Conditions {
		if c.Type == kind {
			got = string(c.Status) + " " + c.Reason
		}
	}
	if got != want {
		s.t.Errorf("%s is %s, want %s", kind, got, want)
	}
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

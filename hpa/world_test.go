package hpa_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	upstreamv2 "k8s.io/kubernetes/pkg/apis/autoscaling/v2"

	"github.com/tandem/tandem/hpa"
)

// world is one random autoscaler with its workload, pods, metrics and mishaps.
type world struct {
	*rand.Rand
	native *autoscalingv2.HorizontalPodAutoscaler
	// trouble scales the chance of every mishap. Calm worlds reach deep into windows and policies.
	trouble float64
	// load is each metric's ratio to its target.
	load     []float64
	template corev1.PodSpec
	created  int

	replicas, statusReplicas int32
	selector                 string
	pods                     []*corev1.Pod
	// readings are by NAME/CONTAINER.
	readings              map[string]hpa.Reading
	readFails, writeFails bool
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) chance(p float64) bool { return w.Float64() < p }

func (w *world) mishap(p float64) bool { return w.chance(p * w.trouble) }

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1))}
	w.trouble = pick(w, 0, 0.3, 1, 3)
	w.native = &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("seed-", seed), Name: "web"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
		},
	}
	for _, kind := range w.Perm(7)[:pick(w, 1, 1, 2, 3)] {
		w.native.Spec.Metrics = append(w.native.Spec.Metrics, w.metric(kind))
		w.load = append(w.load, 1)
	}
	if w.chance(0.7) {
		w.native.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: w.rules(), ScaleDown: w.rules()}
	}
	w.chooseBounds()
	upstreamv2.SetDefaults_HorizontalPodAutoscaler(w.native)
	w.template, w.replicas = w.podSpec(), w.Int32N(8)
	if w.replicas == 0 && w.chance(0.7) {
		w.native.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{
			{Type: autoscalingv2.ScaledToZero, Status: corev1.ConditionTrue, Reason: "ScaledToZero"},
		}
	}
	return w
}

func (w *world) chooseBounds() {
	floor := 1 + w.Int32N(3)
	if hpa.FromHPA(w.native).CanWake() && w.chance(0.6) {
		floor = 0
	}
	w.native.Spec.MinReplicas, w.native.Spec.MaxReplicas = &floor, floor+1+w.Int32N(20)
}

func (w *world) metric(kind int) autoscalingv2.MetricSpec {
	amount := resource.NewMilliQuantity(pick[int64](w, 70, 100, 333, 30000), resource.DecimalSI)
	average := autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: amount}
	utilization := autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(pick[int32](w, 30, 60, 80, 150))}
	usage := pick(w, average, utilization, utilization)
	total := pick(w, average, autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: amount})
	id := autoscalingv2.MetricIdentifier{Name: fmt.Sprint("metric-", kind)}
	switch kind {
	case 0, 1:
		name := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}[kind]
		return autoscalingv2.MetricSpec{Type: "Resource", Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: usage}}
	case 2:
		return autoscalingv2.MetricSpec{Type: "ContainerResource", ContainerResource: &autoscalingv2.ContainerResourceMetricSource{
			Name: pick(w, corev1.ResourceCPU, corev1.ResourceMemory), Container: pick(w, "app", "app", "sidecar"), Target: usage,
		}}
	case 3:
		return autoscalingv2.MetricSpec{Type: "Pods", Pods: &autoscalingv2.PodsMetricSource{Metric: id, Target: average}}
	case 4:
		return autoscalingv2.MetricSpec{Type: "Object", Object: &autoscalingv2.ObjectMetricSource{
			Metric: id, Target: total, DescribedObject: autoscalingv2.CrossVersionObjectReference{Kind: "Service", Name: "web"},
		}}
	}
	return autoscalingv2.MetricSpec{Type: "External", External: &autoscalingv2.ExternalMetricSource{Metric: id, Target: total}}
}

func (w *world) rules() *autoscalingv2.HPAScalingRules {
	if w.chance(0.2) {
		return nil
	}
	r := &autoscalingv2.HPAScalingRules{
		StabilizationWindowSeconds: pick(w, nil, new(int32(0)), new(int32(0)), new(int32(30)), new(int32(70))),
		SelectPolicy:               new(pick[autoscalingv2.ScalingPolicySelect](w, "Max", "Max", "Max", "Min", "Min", "Min", "Disabled")),
		Tolerance:                  pick(w, nil, nil, new(resource.MustParse("0")), new(resource.MustParse("0.05")), new(resource.MustParse("0.3"))),
	}
	for range w.IntN(4) {
		policy := autoscalingv2.HPAScalingPolicy{Type: "Pods", Value: 1 + w.Int32N(5), PeriodSeconds: pick[int32](w, 1, 15, 20, 30, 60, 180)}
		if w.chance(0.5) {
			policy.Type, policy.Value = "Percent", pick[int32](w, 10, 25, 50, 90, 100, 300)
		}
		r.Policies = append(r.Policies, policy)
	}
	return r
}

func (w *world) podSpec() corev1.PodSpec {
	requests := func() corev1.ResourceRequirements {
		list := corev1.ResourceList{}
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if !w.mishap(0.02) {
				list[name] = *resource.NewMilliQuantity(pick[int64](w, 100, 250, 1000), resource.DecimalSI)
			}
		}
		return corev1.ResourceRequirements{Requests: list}
	}
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: requests()}}}
	if w.chance(0.7) {
		spec.InitContainers = []corev1.Container{
			{Name: "setup"},
			{Name: "sidecar", Resources: requests(), RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
		}
	}
	if w.chance(0.15) {
		spec.Resources, spec.Overhead = new(requests()), requests().Requests
	}
	return spec
}

// advance prepares what the sync at now will see.
func (w *world) advance(now time.Time) {
	w.readFails, w.writeFails, w.selector = w.mishap(0.01), w.mishap(0.03), "app=web"
	if w.mishap(0.005) {
		w.selector = pick(w, "", "app in web")
	}
	if w.mishap(0.015) {
		w.replicas = pick(w, 0, w.Int32N(30))
	}
	if w.mishap(0.015) {
		w.chooseBounds()
	}
	if w.mishap(0.02) {
		w.template = w.podSpec()
	}
	w.advancePods(now)
	w.readings = map[string]hpa.Reading{}
	idle := w.chance(0.06)
	for i, m := range hpa.FromHPA(w.native).Spec.Metrics {
		if w.chance(0.25) {
			w.load[i] = pick(w, 0, 0.2, 0.6, 0.9, 0.95, 1, 1.05, 1.1, 1.3, 2, 5, 3*w.Float64())
		}
		if idle {
			w.load[i] = 0
		}
		w.readings[readingKey(m)] = w.read(m, w.load[i], now)
	}
}

func readingKey(m hpa.MetricSpec) string {
	if m.ContainerResource != nil {
		return m.Name() + "/" + m.ContainerResource.Container
	}
	return m.Name() + "/"
}

func (w *world) advancePods(now time.Time) {
	w.statusReplicas = w.replicas
	if w.mishap(0.1) {
		w.statusReplicas = max(0, w.replicas+w.Int32N(6)-2)
	}
	w.pods = slices.DeleteFunc(slices.Clone(w.pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	for len(w.pods) < int(w.statusReplicas) {
		w.created++
		w.pods = append(w.pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.native.Namespace, Name: fmt.Sprint("web-", w.created), Labels: map[string]string{"app": "web"}},
			Spec:       w.template,
			Status:     corev1.PodStatus{Phase: corev1.PodPending},
		})
	}
	for i, pod := range w.pods {
		switch {
		case i >= int(w.statusReplicas):
			pod.DeletionTimestamp = &metav1.Time{Time: now}
		case pod.Status.Phase == corev1.PodPending && w.mishap(0.25):
		case pod.Status.Phase == corev1.PodPending || w.mishap(0.05):
			pod.Status = w.podStatus(now)
		}
	}
}

func (w *world) podStatus(now time.Time) corev1.PodStatus {
	started := now.Add(-pick(w, 0, 45*time.Second, 90*time.Second, 5*time.Minute, time.Hour, time.Hour))
	changed := started.Add(pick(w, 0, 29*time.Second, 30*time.Second, now.Sub(started)))
	status := corev1.PodStatus{
		Phase: corev1.PodRunning, StartTime: &metav1.Time{Time: started},
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(changed)}},
	}
	switch {
	case w.mishap(0.1):
		status.Conditions[0].Status = pick(w, corev1.ConditionFalse, corev1.ConditionFalse, corev1.ConditionUnknown)
	case w.mishap(0.03):
		status.Phase = pick(w, corev1.PodFailed, corev1.PodSucceeded, corev1.PodUnknown)
	case w.mishap(0.02):
		status.Conditions = nil
	case w.mishap(0.02):
		status.StartTime = nil
	}
	return status
}

func (w *world) read(m hpa.MetricSpec, load float64, now time.Time) hpa.Reading {
	if w.mishap(0.05) {
		return hpa.Reading{Error: errInjected.Error()}
	}
	var onTarget float64
	switch target := m.Target(); {
	case target.AverageUtilization != nil:
		onTarget = 6 * float64(*target.AverageUtilization)
	case target.AverageValue != nil:
		onTarget = float64(target.AverageValue.MilliValue())
	default:
		return hpa.Reading{Total: &hpa.Sample{Milli: int64(load * float64(target.Value.MilliValue()))}}
	}
	if m.Object != nil || m.External != nil {
		return hpa.Reading{Total: &hpa.Sample{Milli: int64(load * onTarget * float64(max(w.replicas, 2)))}}
	}
	reading, spread := hpa.Reading{Pods: map[string]hpa.Sample{}}, pick(w, 0, 0.5)
	for _, pod := range w.pods {
		if !w.mishap(0.08) {
			milli := int64(load * onTarget * (1 + spread*(w.Float64()-0.5)))
			reading.Pods[pod.Name] = hpa.Sample{Milli: milli, At: now.Add(-pick(w, 0, 15*time.Second)), Window: 30 * time.Second}
		}
	}
	return reading
}

func (w *world) input(now time.Time, status hpa.Status) hpa.Input {
	a := hpa.FromHPA(w.native)
	// Without them, a failed reading is not made up for from the status.
	status.CurrentMetrics = nil
	a.Status = status
	in := hpa.Input{Now: now, Autoscaler: a, Target: hpa.Target{
		Replicas: w.replicas, StatusReplicas: w.statusReplicas, Selector: w.selector, Pods: w.pods,
	}}
	if w.readFails {
		in.Target = hpa.Target{Error: errInjected.Error()}
	}
	for _, m := range a.Spec.Metrics {
		in.Readings = append(in.Readings, w.readings[readingKey(m)])
	}
	return in
}

package hpa_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/controller/podautoscaler"
	"k8s.io/kubernetes/pkg/controller/podautoscaler/metrics"

	"github.com/tandem/tandem/hpa"
)

var errInjected = errors.New("injected failure")

// stock runs Kubernetes' own controller over worlds, one to a namespace. Its
// clients read and write the worlds directly, which keeps it cheap.
type stock struct {
	worlds            map[string]*world
	autoscalers, pods cache.Indexer
}

// startStock must be called in a synctest bubble. The controller first syncs at
// once, and then exactly every period.
func startStock(ctx context.Context, t *testing.T, worlds []*world, cfg hpa.Config) *stock {
	s := &stock{worlds: map[string]*world{}}
	var objects []runtime.Object
	for _, w := range worlds {
		s.worlds[w.native.Namespace] = w
		objects = append(objects, w.native.DeepCopy())
	}
	// The full clientset's field management would dominate the test's time.
	factory := informers.NewSharedInformerFactory(fake.NewSimpleClientset(objects...), 0)
	autoscalers, pods := factory.Autoscaling().V2().HorizontalPodAutoscalers(), factory.Core().V1().Pods()
	s.autoscalers, s.pods = autoscalers.Informer().GetIndexer(), pods.Informer().GetIndexer()

	apps := schema.GroupVersion{Group: "apps", Version: "v1"}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{apps})
	mapper.Add(apps.WithKind("Deployment"), meta.RESTScopeNamespace)
	controller := podautoscaler.NewHorizontalController(ctx, s, s, s, mapper, s, autoscalers, pods,
		cfg.SyncPeriod, cfg.DownscaleStabilization, cfg.Tolerance, cfg.CPUInitializationPeriod, cfg.InitialReadinessDelay)
	factory.Start(ctx.Done())
	synctest.Wait()
	for _, w := range worlds {
		s.show(t, w, nil)
	}
	go controller.Run(ctx, 1)
	return s
}

// show puts a world's objects in the controller's caches.
func (s *stock) show(t *testing.T, w *world, previous []*corev1.Pod) {
	err := s.autoscalers.Update(w.native)
	for _, pod := range previous {
		err = errors.Join(err, s.pods.Delete(pod))
	}
	for _, pod := range w.pods {
		err = errors.Join(err, s.pods.Add(pod))
	}
	if err != nil {
		t.Fatal(err)
	}
}

type stockStatuses struct {
	autoscalingclient.HorizontalPodAutoscalerInterface
	world *world
}

func (s *stock) HorizontalPodAutoscalers(namespace string) autoscalingclient.HorizontalPodAutoscalerInterface {
	return stockStatuses{world: s.worlds[namespace]}
}

func (s stockStatuses) UpdateStatus(_ context.Context, a *autoscalingv2.HorizontalPodAutoscaler, _ metav1.UpdateOptions) (*autoscalingv2.HorizontalPodAutoscaler, error) {
	s.world.native.Status = a.Status
	return a, nil
}

type stockScales struct {
	scale.ScaleInterface
	world *world
}

func (s *stock) Scales(namespace string) scale.ScaleInterface {
	return stockScales{world: s.worlds[namespace]}
}

func (s stockScales) Get(context.Context, schema.GroupResource, string, metav1.GetOptions) (*autoscalingv1.Scale, error) {
	if s.world.readFails {
		return nil, errInjected
	}
	return &autoscalingv1.Scale{
		Spec:   autoscalingv1.ScaleSpec{Replicas: s.world.replicas},
		Status: autoscalingv1.ScaleStatus{Replicas: s.world.statusReplicas, Selector: s.world.selector},
	}, nil
}

func (s stockScales) Update(_ context.Context, _ schema.GroupResource, written *autoscalingv1.Scale, _ metav1.UpdateOptions) (*autoscalingv1.Scale, error) {
	if s.world.writeFails {
		return nil, errInjected
	}
	s.world.replicas = written.Spec.Replicas
	return written, nil
}

type discardedEvents struct{ coreclient.EventInterface }

func (*stock) Events(string) coreclient.EventInterface { return discardedEvents{} }

func (discardedEvents) CreateWithEventNamespace(e *corev1.Event) (*corev1.Event, error) {
	return e, nil
}

func (discardedEvents) PatchWithEventNamespace(e *corev1.Event, _ []byte) (*corev1.Event, error) {
	return e, nil
}

func (s *stock) reading(namespace, name, container string) (hpa.Reading, error) {
	reading := s.worlds[namespace].readings[name+"/"+container]
	if reading.Error != "" {
		return reading, errInjected
	}
	return reading, nil
}

func (s *stock) GetResourceMetric(_ context.Context, name corev1.ResourceName, namespace string, _ labels.Selector, container string) (metrics.PodMetricsInfo, time.Time, error) {
	reading, err := s.reading(namespace, string(name), container)
	info := metrics.PodMetricsInfo{}
	for pod, sample := range reading.Pods {
		info[pod] = metrics.PodMetric{Timestamp: sample.At, Window: sample.Window, Value: sample.Milli}
	}
	return info, time.Now(), err
}

func (s *stock) GetRawMetric(name, namespace string, _, _ labels.Selector) (metrics.PodMetricsInfo, time.Time, error) {
	return s.GetResourceMetric(context.Background(), corev1.ResourceName(name), namespace, nil, "")
}

func (s *stock) GetObjectMetric(name, namespace string, _ *autoscalingv2.CrossVersionObjectReference, _ labels.Selector) (int64, time.Time, error) {
	reading, err := s.reading(namespace, name, "")
	if err != nil {
		return 0, time.Time{}, err
	}
	return reading.Total.Milli, time.Now(), nil
}

func (s *stock) GetExternalMetric(name, namespace string, _ labels.Selector) ([]int64, time.Time, error) {
	total, at, err := s.GetObjectMetric(name, namespace, nil, nil)
	return []int64{total / 3, total - total/3}, at, err
}

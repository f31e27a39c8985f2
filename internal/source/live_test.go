package source_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/source"
	"github.com/tandem/tandem/internal/source/kinds"
)

// fakeCluster refuses to list the resources and API versions in refusals.
type fakeCluster struct {
	*source.Clients
	t        *testing.T
	refusals sync.Map
	log      klog.Logger
}

func newCluster(t *testing.T, manifests ...string) *fakeCluster {
	var builtIn, custom []runtime.Object
	for _, manifest := range manifests {
		if object, _, err := scheme.Codecs.UniversalDeserializer().Decode(toJSON(t, manifest), nil, nil); err == nil {
			builtIn = append(builtIn, object)
			continue
		}
		var object unstructured.Unstructured
		must(t, object.UnmarshalJSON(toJSON(t, manifest)))
		custom = append(custom, &object)
	}
	kube := fake.NewClientset(builtIn...)
	lists := map[schema.GroupVersionResource]string{}
	for _, kind := range kinds.All() {
		for _, version := range kind.Versions {
			lists[kind.ResourceAt(version)] = kind.Name + "List"
		}
	}
	dynamic := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists, custom...)
	c := &fakeCluster{Clients: &source.Clients{Kube: kube, Dynamic: dynamic}, t: t, log: ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))}
	refuse := func(action clienttesting.Action) (bool, runtime.Object, error) {
		for _, key := range []string{action.GetResource().Resource, action.GetResource().GroupVersion().String()} {
			if err, refused := c.refusals.Load(key); refused {
				return true, nil, err.(error)
			}
		}
		return false, nil, nil
	}
	kube.PrependReactor("list", "*", refuse)
	dynamic.PrependReactor("list", "*", refuse)
	return c
}

func toJSON(t *testing.T, manifest string) []byte {
	converted, err := yaml.YAMLToJSON([]byte(manifest))
	must(t, err)
	return converted
}

func (c *fakeCluster) start(options source.Options) *source.Live {
	live := source.NewLive(c.Clients, options)
	must(c.t, live.Start(klog.NewContext(c.t.Context(), c.log)))
	return live
}

func (c *fakeCluster) logged() string {
	return c.log.GetSink().(ktesting.Underlier).GetBuffer().String()
}

func stored(name, spec string) string {
	return strings.Replace(pod(name, spec), "metadata: {", "metadata: {namespace: default, resourceVersion: '1', uid: "+name+", ", 1)
}

func vpa(name, target string) string {
	return "{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: " + name + ", namespace: shop, uid: " + name + "}, spec: {targetRef: {name: web}}," +
		" status: {recommendation: {containerRecommendations: [{containerName: app, target: {cpu: " + target + "}}]}}}"
}

const priorities = "{apiVersion: v1, kind: ConfigMap, metadata: {name: cluster-autoscaler-priority-expander, namespace: kube-system}, data: {priorities: '1: [a]'}}"

func forbidden() error {
	return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role allows it"))
}

func TestTheCacheFollowsTheClusterAndLeavesEarlierStatesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, stored("b", ""), stored("d", ""), priorities)
		live, pods := c.start(source.Options{}), c.Kube.CoreV1().Pods("default")
		before := live.Cached()
		for _, name := range []string{"c", "a"} {
			_, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			must(t, err)
		}
		must(t, pods.Delete(t.Context(), "b", metav1.DeleteOptions{}))
		synctest.Wait()
		equal(t, "pods", []string{"a", "c", "d"}, names(live.Cached().Pods))
		equal(t, "pods before", []string{"b", "d"}, names(before.Pods))
		equal(t, "priorities", "1: [a]", before.ExpanderPriorities)
		equal(t, "replicas share their containers", true, &before.Pods[0].Spec.Containers[0] == &before.Pods[1].Spec.Containers[0])
	})
}

func TestOnlyNewDemandWakesTheLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, stored("p", ""), web)
		live := c.start(source.Options{})
		wakes := func(what string, want bool, err error) {
			must(t, err)
			synctest.Wait()
			equal(t, what+" wakes", want, len(live.Wake()) == 1)
			if len(live.Wake()) == 1 {
				<-live.Wake()
			}
		}
		setPod := func(reason, message string) error {
			p := live.Cached().Pods[0].DeepCopy()
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, Message: message}}
			_, err := c.Kube.CoreV1().Pods("default").UpdateStatus(t.Context(), p, metav1.UpdateOptions{})
			return err
		}
		setWeb := func(change func(*appsv1.Deployment)) error {
			d := live.Cached().Deployments[0].DeepCopy()
			change(d)
			_, err := c.Kube.AppsV1().Deployments("shop").Update(t.Context(), d, metav1.UpdateOptions{})
			return err
		}
		wakes("a gated pod", false, setPod(corev1.PodReasonSchedulingGated, ""))
		wakes("an unschedulable pod", true, setPod(corev1.PodReasonUnschedulable, "no nodes"))
		wakes("the same pod again", false, setPod(corev1.PodReasonUnschedulable, "still none"))
		wakes("a status", false, setWeb(func(d *appsv1.Deployment) { d.Status.Replicas = 2 }))
		wakes("more replicas", true, setWeb(func(d *appsv1.Deployment) { *d.Spec.Replicas = 8 }))
	})
}

func TestMissingOptionalAPIsAreLoggedOnceAndPickedUpLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, web, vpa("v", "1"))
		c.refusals.Store("deployments", forbidden())
		c.refusals.Store("horizontalpodautoscalers", forbidden())
		c.refusals.Store("verticalpodautoscalers", apierrors.NewNotFound(schema.GroupResource{}, ""))
		live := c.start(source.Options{})
		time.Sleep(10 * time.Minute)
		state, err := live.State(t.Context())
		must(t, err)
		equal(t, "objects and warnings", 0, len(state.Deployments)+len(state.VerticalPodAutoscalers)+len(state.Findings))
		if log := c.logged(); strings.Count(log, "\n") != 2 || !strings.Contains(log, "ordering nodes ahead of replicas") {
			t.Errorf("want one line on rights and one on APIs, got\n%s", log)
		}
		c.refusals.Clear()
		time.Sleep(time.Minute)
		state = live.Cached()
		equal(t, "objects", 2, len(state.Deployments)+len(state.VerticalPodAutoscalers))
	})
}

func TestACustomResourceIsReadInTheVersionThatIsServed(t *testing.T) {
	c := newCluster(t, strings.Replace(vpa("v", "1"), "/v1,", "/v1beta2,", 1))
	c.refusals.Store("autoscaling.k8s.io/v1", apierrors.NewNotFound(schema.GroupResource{}, ""))
	equal(t, "VPAs", []string{"v"}, names(load(t, source.Request{Cluster: c.Clients}).VerticalPodAutoscalers))
}

func TestARequiredKindThatCannotBeReadIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t)
		c.refusals.Store("pods", forbidden())
		c.refusals.Store("poddisruptionbudgets", forbidden())
		const want = "needs the right to list and watch pods, poddisruptionbudgets.policy"
		failsWith(t, source.NewLive(c.Clients, source.Options{}).Start(t.Context()), want)
		_, err := source.Load(t.Context(), source.Request{Cluster: c.Clients})
		failsWith(t, err, want)
	})
}

func TestStateFailsWhileAWatchIsBroken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, first := newCluster(t), watch.NewFake()
		var once sync.Once
		c.Kube.(*fake.Clientset).PrependWatchReactor("pods", func(clienttesting.Action) (handled bool, _ watch.Interface, _ error) {
			once.Do(func() { handled = true })
			return handled, first, nil
		})
		live := c.start(source.Options{})
		c.refusals.Store("pods", apierrors.NewServiceUnavailable("etcd is down"))
		first.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
		time.Sleep(time.Minute)
		_, err := live.State(t.Context())
		failsWith(t, err, "cannot read pods", "etcd is down")
		c.refusals.Clear()
		time.Sleep(10 * time.Second)
		_, err = live.State(t.Context())
		must(t, err)
	})
}

func TestAMalformedLiveObjectCostsOnlyAWarning(t *testing.T) {
	const absurd = "overhead: {memory: 100Ei}"
	c := newCluster(t, vpa("good", "1"), vpa("garbled", "lots"), vpa("slow", `"1e-2000000000"`),
		stored("running", "nodeName: host, "+absurd), stored("waiting", absurd), webWith("replicas: 3", "replicas: 2000000000"))
	state := load(t, source.Request{Cluster: c.Clients})
	equal(t, "VPAs", []string{"good"}, names(state.VerticalPodAutoscalers))
	equal(t, "a running pod still holds its node", []string{"running"}, names(state.Pods))
	var warned []string
	for _, warning := range state.Findings {
		warned = append(warned, warning.Object)
	}
	equal(t, "warnings", []string{"Deployment shop/web", "Pod default/running", "Pod default/waiting", "VerticalPodAutoscaler shop/garbled", "VerticalPodAutoscaler shop/slow"}, warned)
}

func TestFilesAreLaidOverTheClusterAsApplyWould(t *testing.T) {
	c := newCluster(t, webWith("name: web", "name: web\n  uid: live\n  labels: {team: a}")+"status: {replicas: 3}\n", stored("p", "nodeName: host"))
	request := stdin(webWith("  replicas: 3\n", "", "500m", "2"), webWith("name: web", "name: api"), pod("p", ""))
	request.Cluster = c.Clients
	state := load(t, request)
	equal(t, "deployments", []string{"api", "web"}, names(state.Deployments))
	applied := state.Deployments[1]
	equal(t, "what stays", []string{"live", "a"}, []string{string(applied.UID), applied.Labels["team"]})
	equal(t, "replicas", []int32{3, 3}, []int32{*applied.Spec.Replicas, applied.Status.Replicas})
	equal(t, "cpu", "2", applied.Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().String())
	equal(t, "the pod's node", "host", state.Pods[0].Spec.NodeName)

	request = stdin(webWith("replicas: 3", "replicas: 0"))
	request.Cluster = c.Clients
	equal(t, "given replicas", 0, *load(t, request).Deployments[0].Spec.Replicas)
}

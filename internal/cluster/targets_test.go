package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func scaling(kind, name, apiVersion, targetKind, target string) fixture.Edit {
	return func(state *cluster.State) {
		a := &hpa.Autoscaler{TypeMeta: metav1.TypeMeta{Kind: kind}, ObjectMeta: fixture.Meta(kind, name), Spec: hpa.Spec{
			MaxReplicas: 100, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: apiVersion, Kind: targetKind, Name: target},
		}}
		a.Default()
		state.Autoscalers = append(state.Autoscalers, a)
	}
}

func native(name, deployment string) fixture.Edit {
	return scaling(hpa.NativeKind, name, "apps/v1", "Deployment", deployment)
}

func deployment(name string, nodes ...string) fixture.DeploymentBuilder {
	return fixture.Deployment(name, 2, fixture.Template("1", "1Gi")).PodsOn(nodes...)
}

func ownedBy(apiVersion, kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, Controller: new(true)}}
}

func podOf(name, apiVersion, kind, owner string) fixture.PodBuilder {
	return fixture.Pod(name).Label("app", "web").With(func(p *corev1.Pod) { p.OwnerReferences = ownedBy(apiVersion, kind, owner) })
}

func describe(t hpa.Target) string {
	if t.Error != "" {
		return t.Error
	}
	text := fmt.Sprintf("%d/%d %s, %d pods", t.StatusReplicas, t.Replicas, t.Selector, len(t.Pods))
	for _, pod := range t.Foreign {
		text += ", foreign " + pod.Name
	}
	if len(t.Rivals)+len(t.Overlaps) > 0 {
		text += fmt.Sprint(", rivals ", t.Rivals, ", overlaps ", t.Overlaps)
	}
	return text
}

func TestResolve(t *testing.T) {
	rollout := scaling(hpa.Kind, "web", "example.com/v1", "Rollout", "web")
	rolloutsPods := fixture.ReplicaSet("web", 3, fixture.Template("1", "1Gi")).PodsOn("a", "b", "c").
		With(func(set *appsv1.ReplicaSet) { set.OwnerReferences = ownedBy("example.com/v1", "Rollout", "web") })
	alsoSelectingWeb := func(d *appsv1.Deployment) {
		d.Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "In", Values: []string{"web", "all"}}}}
	}
	for name, c := range map[string]struct {
		parts []fixture.Part
		want  []string
	}{
		"own namespace only": {
			[]fixture.Part{native("web", "web"), deployment("web", "a", "b", "c"), deployment("other/web", "a"), deployment("api", "a")},
			[]string{"3/2 app=web, 3 pods"},
		},
		"written by hand, with an old group": {
			[]fixture.Part{scaling(hpa.NativeKind, "web", "extensions/v1beta1", "Deployment", "web"), deployment("web")},
			[]string{"2/2 app=web, 0 pods"},
		},
		"missing": {[]fixture.Part{native("web", "web")}, []string{"Deployment web was not found"}},
		"a custom kind of a built-in's name": {
			[]fixture.Part{scaling(hpa.Kind, "web", "example.com/v1", "Deployment", "web"), deployment("web", "a")},
			[]string{"Deployment web was not found"},
		},
		"pods of others": {
			[]fixture.Part{native("web", "web"), deployment("web", "a"), fixture.Pod("bare").Label("app", "web"), podOf("job", "batch/v1", "Job", "migrate")},
			[]string{"1/2 app=web, 3 pods, foreign bare, foreign job"},
		},
		"an owner that cannot be read": {
			[]fixture.Part{native("web", "web"), deployment("web", "a"), fixture.Pod("bare").Label("app", "web"), podOf("new", "apps/v1", "ReplicaSet", "web-v2")},
			[]string{"1/2 app=web, 3 pods"},
		},
		"a scale subresource": {
			[]fixture.Part{rollout, rolloutsPods, fixture.Edit(func(s *cluster.State) {
				s.Scales = map[string]cluster.Scale{"WorkloadAutoscaler/default/web": {Replicas: 5, StatusReplicas: 3, Selector: "app"}}
			})},
			[]string{"3/5 app, 3 pods"},
		},
		"a custom kind in a dump": {[]fixture.Part{rollout, rolloutsPods}, []string{"3/3 app=web, 3 pods"}},
		"one target twice": {
			[]fixture.Part{native("web", "web"), scaling(hpa.Kind, "web", "apps/v1", "Deployment", "web"), deployment("web", "a")},
			[]string{
				"1/2 app=web, 1 pods, rivals [WorkloadAutoscaler/web], overlaps []",
				"1/2 app=web, 1 pods, rivals [HorizontalPodAutoscaler/web], overlaps [HorizontalPodAutoscaler/web]",
			},
		},
		"overlapping selectors": {
			[]fixture.Part{native("all", "all"), native("web", "web"), deployment("all").With(alsoSelectingWeb), deployment("web", "a")},
			[]string{
				"2/2 app in (all,web), 1 pods, foreign web-v1-0, rivals [], overlaps [HorizontalPodAutoscaler/web]",
				"1/2 app=web, 1 pods, rivals [], overlaps [HorizontalPodAutoscaler/all]",
			},
		},
	} {
		var got []string
		for _, target := range cluster.NewIndex(fixture.State(c.parts...)).Targets() {
			got = append(got, describe(target))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

// Every autoscaler is in one namespace, has ten pods, and is at the foot of a climb.
func BenchmarkResolveDecideAndForecast(b *testing.B) {
	for _, count := range []int{500, 5000} {
		state := fixture.State(fixture.Times(count, func(i int) fixture.Part {
			name := fmt.Sprintf("web-%05d", i)
			return fixture.Edit(func(s *cluster.State) {
				native(name, name).AddTo(s)
				fixture.Deployment(name, 10, fixture.Template("1", "1Gi")).PodsOn("a", "b", "c", "d", "e", "f", "g", "h", "i", "j").AddTo(s)
			})
		}))
		state.Readings = map[string]hpa.Readings{}
		for _, in := range cluster.NewIndex(state).AutoscalerInputs() {
			samples := map[string]hpa.Sample{}
			for _, pod := range in.Target.Pods {
				samples[pod.Name] = hpa.Sample{Milli: 8000}
			}
			state.Readings[in.Autoscaler.Key()] = hpa.Readings{{Pods: samples}}
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				for _, in := range cluster.NewIndex(state).AutoscalerInputs() {
					if d, _ := hpa.Decide(in, hpa.History{}, hpa.DefaultConfig()); d.Forecast(2*time.Minute) != 100 {
						b.Fatal(d.Why)
					}
				}
			}
		})
	}
}

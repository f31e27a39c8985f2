package demand_test

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func TestFuturePodsHaveTheirAdmittedSize(t *testing.T) {
	one := func(template fixture.PodBuilder) fixture.Part { return fixture.Deployment("web", 1, template) }
	sized := func(cpu string) tally { return tally{"Missing Deployment/web " + cpu: 1} }
	limitRange := fixture.Edit(func(s *cluster.State) {
		s.LimitRanges = []*corev1.LimitRange{{ObjectMeta: fixture.Meta("LimitRange", "defaults"), Spec: corev1.LimitRangeSpec{
			Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, DefaultRequest: fixture.Resources("300m", "")}},
		}}}
	})
	sandboxed := func(p *corev1.Pod) { p.Spec.RuntimeClassName = new("sandbox") }
	sandbox := fixture.Edit(func(s *cluster.State) {
		s.RuntimeClasses = []*nodev1.RuntimeClass{{ObjectMeta: fixture.ClusterMeta("RuntimeClass", "sandbox"), Overhead: &nodev1.Overhead{PodFixed: fixture.Resources("250m", "")}}}
	})
	older := fixture.VPA("Deployment", "web", "3", "").With(func(v *vpav1.VerticalPodAutoscaler) {
		v.Name, v.CreationTimestamp = "zz", fixture.Ago(48*time.Hour)
	})
	runScenarios(t, map[string]scenario{
		"a limit stands for a request": {parts: parts{one(fixture.Template("", "").Limits("2", "")), limitRange}, want: sized("2")},
		"a LimitRange's default":       {parts: parts{one(fixture.Template("", "")), limitRange}, want: sized("300m")},
		"a pod written by hand":        {parts: parts{fixture.Pod("p").With(byHand), limitRange}, want: tally{"Pending  300m": 1}},
		"a pod admitted earlier":       {parts: parts{fixture.Pod("p"), limitRange}, want: tally{"Pending  0": 1}},
		"a pod-level limit": {
			parts: parts{one(fixture.Template("", "").With(func(p *corev1.Pod) {
				p.Spec.Resources = &corev1.ResourceRequirements{Limits: fixture.Resources("3", "")}
			}))},
			want: sized("3"),
		},
		"a RuntimeClass's overhead": {parts: parts{one(small().With(sandboxed)), sandbox}, want: sized("750m")},
		"an unreadable RuntimeClass": {
			parts: parts{one(small().With(sandboxed)), fixture.Pod("other").On("a").With(sandboxed).With(func(p *corev1.Pod) { p.Spec.Overhead = fixture.Resources("100m", "") })},
			want:  sized("600m"),
		},
		"the VPA's target":        {parts: parts{one(small()), fixture.VPA("Deployment", "web", "2", "")}, want: sized("2")},
		"a VPA that only advises": {parts: parts{one(small()), fixture.VPA("Deployment", "web", "2", "").Mode(vpav1.UpdateModeOff)}, want: sized("500m")},
		"the older of two VPAs":   {parts: parts{one(small()), fixture.VPA("Deployment", "web", "2", ""), older}, want: sized("3")},
		"an injected sidecar": {
			parts: parts{web(2).PodsOn("a"), fixture.Edit(func(s *cluster.State) {
				proxy := corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: fixture.Resources("100m", "")}}
				s.Pods[0].Spec.Containers = append(s.Pods[0].Spec.Containers, proxy)
			})},
			want: sized("600m"),
		},
	})
}

func TestFuturePodsHaveTheirPriority(t *testing.T) {
	classes := fixture.Edit(func(s *cluster.State) {
		s.PriorityClasses = []*schedulingv1.PriorityClass{
			{ObjectMeta: fixture.ClusterMeta("PriorityClass", "high"), Value: 1000},
			{ObjectMeta: fixture.ClusterMeta("PriorityClass", "usual"), Value: 7, GlobalDefault: true},
		}
	})
	for class, want := range map[string]int32{"high": 1000, "": 7, "system-node-critical": 2000001000, "unreadable": 42, "unknown": 0} {
		got := collect(t, classes,
			fixture.Deployment("web", 1, small().With(func(p *corev1.Pod) { p.Spec.PriorityClassName = class })),
			fixture.Pod("other").On("a").Priority(42).With(func(p *corev1.Pod) { p.Spec.PriorityClassName = "unreadable" }))
		expect(t, "priority of class "+class, want, *got.Pods[0].Spec.Priority)
	}
}

func TestMatchLabelKeysSeeTheRevision(t *testing.T) {
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	template := small().Avoid(corev1.LabelHostname, "web").With(func(p *corev1.Pod) {
		p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].MatchLabelKeys = []string{hash, "absent"}
	})
	for revision, nodes := range map[string][]string{"v1": {"a"}, "next": nil} {
		pod := collect(t, fixture.Deployment("web", 2, template).PodsOn(nodes...)).Pods[0]
		expect(t, "expressions",
			[]metav1.LabelSelectorRequirement{{Key: hash, Operator: metav1.LabelSelectorOpIn, Values: []string{revision}}},
			pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchExpressions)
	}
}

func TestDaemonPodsAreAdmittedToo(t *testing.T) {
	state := stateOf(fixture.DaemonSet("agent", fixture.Template("100m", "")), fixture.VPA("DaemonSet", "agent", "1", ""))
	pods := demand.NewWorkloads(state, demand.DefaultConfig()).DaemonPods()
	if len(pods) != 1 || !metav1.IsControlledBy(pods[0], state.DaemonSets[0]) {
		t.Fatalf("got %v", pods)
	}
	expect(t, "cpu", "1", cpuOf(pods[0]))
	if !slices.ContainsFunc(pods[0].Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == corev1.TaintNodeUnschedulable }) {
		t.Errorf("a DaemonSet's pod tolerates a cordon, got %v", pods[0].Spec.Tolerations)
	}
}

func TestEachPodGetsItsOwnDeviceClaim(t *testing.T) {
	spec := resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "one"}}}}
	template := small().With(func(p *corev1.Pod) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("gpu")}}
	})
	for name, source := range map[string]fixture.Edit{
		"from the template": func(s *cluster.State) {
			s.ResourceClaimTemplates = []*resourcev1.ResourceClaimTemplate{
				{ObjectMeta: fixture.Meta("ResourceClaimTemplate", "gpu"), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: spec}},
			}
		},
		"from a sibling's claim": func(s *cluster.State) {
			s.ResourceClaims = []*resourcev1.ResourceClaim{{ObjectMeta: fixture.Meta("ResourceClaim", "made"), Spec: spec}}
			s.Pods[0].Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "gpu", ResourceClaimName: new("made")}}
		},
	} {
		got := collect(t, fixture.Deployment("web", 4, template).PodsOn("a", ""), source)
		if len(got.Pods) != 3 || len(got.Claims.Devices) != 3 {
			t.Fatalf("%s: %d pods and %d claims, want 3 of each", name, len(got.Pods), len(got.Claims.Devices))
		}
		for i, claim := range got.Claims.Devices {
			expect(t, name, spec, claim.Spec)
			if pod := got.Pods[i]; *pod.Status.ResourceClaimStatuses[0].ResourceClaimName != claim.Name || !metav1.IsControlledBy(claim, pod) {
				t.Errorf("%s: %s is not the claim of %s", name, claim.Name, pod.Name)
			}
		}
	}
}

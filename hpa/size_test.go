package hpa_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/testing/fixture"
)

type (
	verticalAutoscaler = vpav1.VerticalPodAutoscaler
	containerPolicy    = vpav1.ContainerResourcePolicy
)

func recommending(cpu, memory string) fixture.VPABuilder {
	return fixture.VPA("Deployment", "web", cpu, memory)
}

func podToSize() fixture.PodBuilder {
	return fixture.Pod("web").Requests("250m", "128Mi").Limits("1", "256Mi")
}

func boostBy(boost vpav1.GenericStartupBoost) func(*verticalAutoscaler) {
	return func(vpa *verticalAutoscaler) { vpa.Spec.StartupBoost = &vpav1.StartupBoost{CPU: &boost} }
}

func TestAdmissionSizesNewPods(t *testing.T) {
	const untouched, resized = "250m/128Mi up to 1/256Mi", "300m/256Mi up to 1200m/512Mi"
	requestsOnly := containerPolicy{ControlledValues: new(vpav1.ContainerControlledValuesRequestsOnly)}
	triple := boostBy(vpav1.GenericStartupBoost{Type: vpav1.FactorStartupBoostType, Factor: new(int32(3))})
	for name, tc := range map[string]struct {
		vpa    fixture.VPABuilder
		limits []corev1.LimitRangeItem
		sizing hpa.Sizing
		want   string
	}{
		"default mode":      {vpa: recommending("300m", "256Mi"), want: resized},
		"Off":               {vpa: recommending("300m", "256Mi").Mode(vpav1.UpdateModeOff), want: untouched},
		"Initial":           {vpa: recommending("300m", "256Mi").Mode(vpav1.UpdateModeInitial), want: resized},
		"InPlaceOrRecreate": {vpa: recommending("300m", "256Mi").Mode(vpav1.UpdateModeInPlaceOrRecreate), want: resized},
		"InPlace":           {vpa: recommending("300m", "256Mi").Mode(vpav1.UpdateModeInPlace), want: resized},
		"no recommendation": {vpa: recommending("1", "").With(func(v *verticalAutoscaler) { v.Status.Recommendation = nil }), want: untouched},
		"container off":     {vpa: recommending("1", "1Gi").Policy(containerPolicy{Mode: new(vpav1.ContainerScalingModeOff)}), want: untouched},
		"memory only": {
			vpa:  recommending("300m", "256Mi").Policy(containerPolicy{ControlledResources: &[]corev1.ResourceName{corev1.ResourceMemory}}),
			want: "250m/256Mi up to 1/512Mi",
		},
		"policy bounds": {
			vpa:  recommending("100m", "4Gi").Policy(containerPolicy{MinAllowed: fixture.Resources("500m", ""), MaxAllowed: fixture.Resources("", "1Gi")}),
			want: "500m/1Gi up to 2/2Gi",
		},
		"requests only stop at the limit": {vpa: recommending("2", "200Mi").Policy(requestsOnly), want: "1/200Mi up to 1/256Mi"},
		"the tighter of two container LimitRanges": {
			vpa: recommending("2", ""),
			limits: []corev1.LimitRangeItem{
				{Type: corev1.LimitTypeContainer, Max: fixture.Resources("4", "")}, {Type: corev1.LimitTypeContainer, Max: fixture.Resources("2", "")},
			},
			want: "500m/128Mi up to 2/256Mi",
		},
		"pod LimitRange": {
			vpa: recommending("2", ""), limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypePod, Max: fixture.Resources("4", "")}},
			want: "1/128Mi up to 4/256Mi",
		},
		"boost exceeds maxAllowed": {
			vpa:  recommending("1", "").Policy(containerPolicy{MaxAllowed: fixture.Resources("500m", "")}).With(triple),
			want: "1500m/128Mi up to 6/256Mi",
		},
		"boost in mode Off": {vpa: recommending("2", "1Gi").Mode(vpav1.UpdateModeOff).With(triple), want: "750m/128Mi up to 3/256Mi"},
		"boost by a quantity stays under a fixed limit": {
			vpa:  recommending("300m", "").Policy(requestsOnly).With(boostBy(vpav1.GenericStartupBoost{Type: vpav1.QuantityStartupBoostType, Quantity: new(resource.MustParse("2"))})),
			want: "999m/128Mi up to 1/256Mi",
		},
		"boost without a factor": {vpa: recommending("300m", "256Mi").With(boostBy(vpav1.GenericStartupBoost{})), want: resized},
		"at the upper bound":     {vpa: recommending("300m", "256Mi").Upper("500m", ""), sizing: hpa.SizeAtUpperBound, want: "500m/256Mi up to 2/512Mi"},
		"at maxAllowed": {
			vpa:    recommending("300m", "256Mi").Policy(containerPolicy{MaxAllowed: fixture.Resources("", "1Gi")}),
			sizing: hpa.SizeAtMaxAllowed, want: "300m/1Gi up to 1200m/2Gi",
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod, vpa := podToSize().Obj(), tc.vpa.VerticalPodAutoscaler
			podBefore, vpaBefore := pod.DeepCopy(), vpa.DeepCopy()
			ranges := []*corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: tc.limits}}}
			containers, sized := hpa.NewSizer(vpa, ranges, tc.sizing).Admit(pod)
			requests, limits := containers[0].Resources.Requests, containers[0].Resources.Limits
			got := fmt.Sprintf("%s/%s up to %s/%s", requests.Cpu(), requests.Memory(), limits.Cpu(), limits.Memory())
			if got != tc.want || sized != (tc.want != untouched) {
				t.Errorf("got %s (sized: %t), want %s", got, sized, tc.want)
			}
			if diff := cmp.Diff(podBefore, pod) + cmp.Diff(vpaBefore, vpa); diff != "" {
				t.Errorf("the input was modified:\n%s", diff)
			}
		})
	}
}

func TestUpdaterResizesRunningPods(t *testing.T) {
	outOfRange := func() fixture.VPABuilder { return recommending("300m", "256Mi").Lower("200m", "192Mi") }
	inRange := func() fixture.VPABuilder { return recommending("300m", "128Mi").Lower("200m", "100Mi") }
	running := func() fixture.PodBuilder { return podToSize().On("a") }
	deferred := func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: fixture.Container, Resources: pod.Spec.Containers[0].Resources.DeepCopy()}}
		pod.Spec.Containers[0].Resources.Requests = fixture.Resources("300m", "128Mi")
		pod.Status.Conditions = append(pod.Status.Conditions,
			corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: corev1.PodReasonDeferred})
	}
	killed := func(ago time.Duration) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			run := &corev1.ContainerStateTerminated{Reason: "OOMKilled", StartedAt: fixture.Ago(ago + time.Minute), FinishedAt: fixture.Ago(ago)}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: fixture.Container, LastTerminationState: corev1.ContainerState{Terminated: run}}}
		}
	}
	policy := func(policy vpav1.PodUpdatePolicy) func(*verticalAutoscaler) {
		return func(vpa *verticalAutoscaler) { vpa.Spec.UpdatePolicy = &policy }
	}
	onlyIf := func(change vpav1.EvictionChangeRequirement) func(*verticalAutoscaler) {
		requirement := &vpav1.EvictionRequirement{Resources: []corev1.ResourceName{corev1.ResourceCPU}, ChangeRequirement: change}
		return policy(vpav1.PodUpdatePolicy{EvictionRequirements: []*vpav1.EvictionRequirement{requirement}})
	}
	for name, tc := range map[string]struct {
		vpa      fixture.VPABuilder
		pod      fixture.PodBuilder
		replicas int
		want     hpa.Resize
	}{
		"below the lower bound":     {outOfRange(), running(), 2, hpa.ResizeByEviction},
		"Off":                       {outOfRange().Mode(vpav1.UpdateModeOff), running(), 2, hpa.ResizeNone},
		"Initial":                   {outOfRange().Mode(vpav1.UpdateModeInitial), running(), 2, hpa.ResizeNone},
		"InPlaceOrRecreate":         {outOfRange().Mode(vpav1.UpdateModeInPlaceOrRecreate), running(), 2, hpa.ResizeInPlaceOrByEviction},
		"InPlace":                   {outOfRange().Mode(vpav1.UpdateModeInPlace), running(), 2, hpa.ResizeInPlaceOnly},
		"a lone replica":            {outOfRange(), running(), 1, hpa.ResizeNone},
		"a lone replica, permitted": {outOfRange().With(policy(vpav1.PodUpdatePolicy{MinReplicas: new(int32(1))})), running(), 1, hpa.ResizeByEviction},
		"young and in range":        {inRange(), running(), 2, hpa.ResizeNone},
		"old and in range":          {inRange(), podToSize().Age(13 * time.Hour).On("a"), 2, hpa.ResizeByEviction},
		"old and nearly right":      {recommending("260m", "128Mi"), podToSize().Age(13 * time.Hour).On("a"), 2, hpa.ResizeNone},
		"only shrinking":            {recommending("100m", "64Mi").Upper("150m", "100Mi"), running(), 2, hpa.ResizeByEviction},
		"capped at its size":        {outOfRange().Policy(containerPolicy{MaxAllowed: fixture.Resources("250m", "128Mi")}), running(), 2, hpa.ResizeNone},
		"raised by minAllowed":      {recommending("100m", "").Lower("50m", "").Policy(containerPolicy{MinAllowed: fixture.Resources("1", "")}), running(), 2, hpa.ResizeByEviction},
		"without a request":         {inRange(), fixture.Pod("web").On("a"), 2, hpa.ResizeByEviction},
		"just killed for memory":    {inRange(), running().With(killed(time.Minute)), 2, hpa.ResizeByEviction},
		"killed long ago":           {inRange(), running().With(killed(20 * time.Minute)), 2, hpa.ResizeNone},
		"a deferred resize":         {inRange().Mode(vpav1.UpdateModeInPlaceOrRecreate), running().With(deferred), 2, hpa.ResizeInPlaceOrByEviction},
		"requirement met":           {outOfRange().With(onlyIf(vpav1.TargetHigherThanRequests)), running(), 2, hpa.ResizeByEviction},
		"requirement not met":       {outOfRange().With(onlyIf(vpav1.TargetLowerThanRequests)), running(), 2, hpa.ResizeNone},
	} {
		t.Run(name, func(t *testing.T) {
			sizer := hpa.NewSizer(tc.vpa.VerticalPodAutoscaler, nil, hpa.SizeAtTarget)
			// A pod of another size comes first, so that its verdict is not reused.
			sizer.NextResize(fixture.Pod("other").Requests("300m", "256Mi").Obj(), tc.replicas, fixture.Now())
			got, grows := sizer.NextResize(tc.pod.Obj(), tc.replicas, fixture.Now())
			if got != tc.want || grows != (tc.want != hpa.ResizeNone && name != "only shrinking") {
				t.Errorf("the resize is %d (grows: %t), want %d", got, grows, tc.want)
			}
		})
	}
}

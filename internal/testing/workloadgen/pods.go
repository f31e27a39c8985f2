package workloadgen

import (
	"fmt"
	"math/rand/v2"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
)

type shape struct{ milliCPU, memory int64 }

func (s shape) resources() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(s.milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(s.memory, resource.BinarySI),
	}
}

// drawShape picks from 100m to 3 cpu, with 0.5 to 12 GiB a core.
func drawShape(r *rand.Rand) shape {
	milliCPUs := []int64{100, 250, 500, 750, 1000, 1500, 2000, 3000}
	mibPerCore := []int64{512, 1024, 2048, 3072, 4096, 6144, 8192, 12288}
	cpu := milliCPUs[r.IntN(len(milliCPUs))]
	return shape{cpu, cpu * mibPerCore[r.IntN(len(mibPerCore))] / 1000 << 20}
}

// zipf divides pods among workloads so that the nth has 1/n as many as the first.
func zipf(pods, workloads int) []int {
	var harmonic float64
	for n := range workloads {
		harmonic += 1 / float64(n+1)
	}
	counts := make([]int, workloads)
	counts[0] = pods
	for n := 1; n < workloads; n++ {
		counts[n] = int(float64(pods)/harmonic/float64(n+1) + 0.5)
		counts[0] -= counts[n]
	}
	return counts
}

// addPending adds workloads of different shapes, and mixes their pods as
// controllers that work side by side would.
func (w *Workload) addPending(r *rand.Rand, pods, workloads int, customise func(int, *appsv1.ReplicaSet)) {
	taken := map[shape]bool{}
	for n, count := range zipf(pods, workloads) {
		size := drawShape(r)
		for taken[size] {
			size = drawShape(r)
		}
		taken[size] = true
		set := w.addReplicaSet(fmt.Sprint("app-", n), count, size)
		if customise != nil {
			customise(n, set)
		}
		for i := range count {
			w.Pending = append(w.Pending, pendingPod(set, i))
		}
	}
	r.Shuffle(len(w.Pending), func(i, j int) { w.Pending[i], w.Pending[j] = w.Pending[j], w.Pending[i] })
}

func addSpreadRule(n int, set *appsv1.ReplicaSet) {
	spec := &set.Spec.Template.Spec
	switch n % 3 {
	case 1:
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: set.Spec.Selector,
		}}
	case 2:
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: set.Spec.Selector}},
		}}
	}
}

func ago(d time.Duration) metav1.Time { return metav1.NewTime(Now().Add(-d)) }

func metadata(kind, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, UID: types.UID(kind + "-" + name), CreationTimestamp: ago(time.Hour)}
}

func podTemplate(app string, size shape) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}, corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: app + ":1", Resources: corev1.ResourceRequirements{Requests: size.resources()},
		}}},
	}
}

func (w *Workload) addReplicaSet(name string, replicas int, size shape) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{ObjectMeta: metadata("ReplicaSet", name)}
	set.Spec.Selector, set.Spec.Template = podTemplate(name, size)
	set.Spec.Replicas, set.Status.Replicas = new(int32(replicas)), int32(replicas)
	appsdefaults.SetObjectDefaults_ReplicaSet(set)
	w.ReplicaSets = append(w.ReplicaSets, set)
	return set
}

func nodeAgent() *appsv1.DaemonSet {
	set := &appsv1.DaemonSet{ObjectMeta: metadata("DaemonSet", "agent")}
	set.Spec.Selector, set.Spec.Template = podTemplate(set.Name, shape{100, 200 << 20})
	appsdefaults.SetObjectDefaults_DaemonSet(set)
	return set
}

func podOf(owner metav1.Object, kind string, template *corev1.PodTemplateSpec, ordinal int) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metadata("Pod", fmt.Sprint(owner.GetName(), "-", ordinal)), Spec: template.Spec}
	pod.Labels, pod.Spec.Priority = template.Labels, new(int32(0))
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
	coredefaults.SetObjectDefaults_Pod(pod)
	return pod
}

func pendingPod(set *appsv1.ReplicaSet, ordinal int) *corev1.Pod {
	return refused(podOf(set, "ReplicaSet", &set.Spec.Template, ordinal))
}

func refused(pod *corev1.Pod) *corev1.Pod {
	pod.CreationTimestamp = ago(time.Minute)
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: pod.CreationTimestamp,
	}}}
	return pod
}

func runningPod(set *appsv1.ReplicaSet, ordinal int, node string) *corev1.Pod {
	pod := podOf(set, "ReplicaSet", &set.Spec.Template, ordinal)
	pod.Spec.NodeName = node
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: new(pod.CreationTimestamp), Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp},
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp},
	}}
	set.Status.ReadyReplicas++
	set.Status.AvailableReplicas++
	return pod
}

package harness

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// Pod returns a pod with these requests and the label app=NAME.
func Pod(name, cpu, memory string) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Image: "app", Resources: corev1.ResourceRequirements{Requests: requests},
		}}},
	}
}

// Deployment returns a Deployment of such pods.
func Deployment(name string, replicas int32, cpu, memory string) *appsv1.Deployment {
	pod := Pod(name, cpu, memory)
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: pod.Namespace},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		},
	}
}

// Scale sets the replicas of a Deployment in the default namespace.
func (c *Cluster) Scale(name string, replicas int32) {
	c.t.Helper()
	deployments := c.Client.AppsV1().Deployments(metav1.NamespaceDefault)
	Must(c.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		scale, err := deployments.GetScale(c.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		scale.Spec.Replicas, scale.ResourceVersion = replicas, ""
		_, err = deployments.UpdateScale(c.t.Context(), name, scale, metav1.UpdateOptions{})
		return err
	}))
}

// Clear deletes the nodes and storage, and the default namespace's workloads,
// so that a cluster with no controller manager can be used again.
func (c *Cluster) Clear() {
	c.t.Helper()
	const namespace = metav1.NamespaceDefault
	core, apps, storage := c.Client.CoreV1(), c.Client.AppsV1(), c.Client.StorageV1()
	for _, kind := range []interface {
		DeleteCollection(context.Context, metav1.DeleteOptions, metav1.ListOptions) error
	}{
		apps.DaemonSets(namespace), apps.ReplicaSets(namespace), apps.StatefulSets(namespace),
		core.Nodes(), core.Pods(namespace), core.PersistentVolumeClaims(namespace), core.PersistentVolumes(),
		storage.CSINodes(), storage.CSIDrivers(), storage.StorageClasses(),
	} {
		Must(c.t, kind.DeleteCollection(c.t.Context(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	}
}

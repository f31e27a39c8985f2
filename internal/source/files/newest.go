package files

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
)

// newestTime is the latest moment that an object tells of. Its deletion
// timestamp is left out, because that is a deadline.
func newestTime(object metav1.Object) time.Time {
	newest := object.GetCreationTimestamp().Time
	switch o := object.(type) {
	case *corev1.Node:
		for _, c := range o.Status.Conditions {
			newest = later(later(newest, c.LastHeartbeatTime), c.LastTransitionTime)
		}
	case *corev1.Pod:
		for _, c := range o.Status.Conditions {
			newest = later(newest, c.LastTransitionTime)
		}
		if o.Status.StartTime != nil {
			newest = later(newest, *o.Status.StartTime)
		}
	case *appsv1.Deployment:
		for _, c := range o.Status.Conditions {
			newest = later(newest, c.LastUpdateTime)
		}
	case *hpa.Autoscaler:
		for _, c := range o.Status.Conditions {
			newest = later(newest, c.LastTransitionTime)
		}
		if o.Status.LastScaleTime != nil {
			newest = later(newest, *o.Status.LastScaleTime)
		}
	}
	return newest
}

func later(a time.Time, b metav1.Time) time.Time {
	if b.After(a) {
		return b.Time
	}
	return a
}

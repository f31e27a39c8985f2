package telemetry

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
)

// Autoscaler records an event on an HPA or a WorkloadAutoscaler.
func (e *Events) Autoscaler(a *hpa.Autoscaler, reason Reason, message string) {
	version := hpa.APIVersion
	if a.Native() {
		version = "autoscaling/v2"
	}
	emit(e.others, corev1.ObjectReference{APIVersion: version, Kind: a.Kind, Namespace: a.Namespace, Name: a.Name, UID: a.UID}, reason, message)
}

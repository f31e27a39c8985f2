package demand

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// Requested returns count stand-ins for the pods of one of a request's sets, like the admitted pod, and their claims.
func (w *Workloads) Requested(request *cluster.ProvisioningRequest, set int, like *corev1.Pod, count int) (pods []Pod, claims Claims) {
	for number := 1; len(pods) < count; number++ {
		pod := new(*like)
		pod.Name = fmt.Sprintf("%s-set%d-%d", request.Name, set+1, number)
		if _, taken := cluster.Find(w.state.Pods, pod.Namespace, pod.Name); taken {
			continue
		}
		pod.UID = types.UID("requested/" + pod.Namespace + "/" + pod.Name)
		own := w.claimsOf(pod, nil)
		claims.Volumes, claims.Devices = append(claims.Volumes, own.Volumes...), append(claims.Devices, own.Devices...)
		pods = append(pods, NewPod(pod, plan.OriginRequested, cluster.KindProvisioningRequest+"/"+request.Name))
	}
	return pods, claims
}

// addRequestedClaims adds the volume claims of one pod of each open request's sets. The others
// join a simulation that has begun, when it is too late to prepare for their storage classes.
func (c *collector) addRequestedClaims() {
	for _, request := range c.state.ProvisioningRequests {
		for i, set := range request.Spec.PodSets {
			template, found := cluster.Find(c.state.PodTemplates, request.Namespace, set.PodTemplateRef.Name)
			if found && len(template.Template.Spec.Volumes) > 0 && !request.Over() {
				_, claims := c.Requested(request, i, c.PodFrom(template), 1)
				c.addClaims(Claims{Volumes: claims.Volumes})
			}
		}
	}
}

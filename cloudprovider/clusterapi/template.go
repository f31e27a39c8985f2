package clusterapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/internal/declare"
)

const defaultMaxPods = 110

// declareTemplate describes the object's next node. Annotations beat the machine
// template, which beats the infrastructure's status. A template may lack cpu and
// memory, and the group's real nodes then supply them.
func declareTemplate(object *scalable, infra infrastructure, defaultArch string) (*cloudprovider.Template, []cloudprovider.Notice) {
	b := declare.NewBuilder()
	pods := *resource.NewQuantity(defaultMaxPods, resource.DecimalSI)
	b.Resource(corev1.ResourcePods, pods, pods, "the kubelet's default")
	b.Guess(corev1.LabelArchStable, defaultArch, "the default architecture")
	b.Guess(corev1.LabelOSStable, "linux", "the default system")

	spec := object.Spec.Template.Spec
	declareInfrastructure(b, infra, spec.InfrastructureRef.Kind+" "+spec.InfrastructureRef.Name)
	declareZone(b, object)
	declareMachine(b, object.Spec.Template)
	notices := declareCapacity(b, object.Annotations)
	b.Template.Revision = revision(object)
	return b.Template, notices
}

func declareInfrastructure(b declare.Builder, infra infrastructure, origin string) {
	for name, amount := range infra.Status.Capacity {
		b.Resource(name, amount, amount, origin)
	}
	if arch := infra.Status.NodeInfo.Architecture; arch != "" {
		b.Label(corev1.LabelArchStable, arch, origin)
	}
	if os := infra.Status.NodeInfo.OperatingSystem; os != "" {
		b.Label(corev1.LabelOSStable, os, origin)
	}
}

// declareZone only guesses, since on some clouds a failure domain is not spelt like its zone label.
func declareZone(b declare.Builder, object *scalable) {
	domain := object.Spec.Template.Spec.FailureDomain
	if len(object.Spec.FailureDomains) == 1 {
		domain = cmp.Or(domain, object.Spec.FailureDomains[0])
	}
	if domain != "" && declare.CheckLabel(corev1.LabelTopologyZone, domain) == nil {
		b.Guess(corev1.LabelTopologyZone, domain, "the failure domain")
	}
}

func declareMachine(b declare.Builder, template machineTemplate) {
	const origin = "the machine template"
	for key, value := range template.Metadata.Labels {
		if reachesNode(key) {
			b.Label(key, value, origin)
		}
	}
	for _, taint := range template.Spec.Taints {
		b.Taint(taint.Taint, origin)
		if taint.Propagation == "OnInitialization" {
			b.Template.StartupTaints = append(b.Template.StartupTaints, taint.Key)
		}
	}
}

// reachesNode reports whether Cluster API copies a Machine's label to its Node.
func reachesNode(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	within := func(domain string) bool { return prefix == domain || strings.HasSuffix(prefix, "."+domain) }
	return prefix == "node-role.kubernetes.io" || within("node-restriction.kubernetes.io") || within("node.cluster.x-k8s.io")
}

func revision(object *scalable) string {
	template := object.Spec.Template
	parts := []string{
		template.Spec.Version, template.Spec.InfrastructureRef.Name, template.Spec.Bootstrap.ConfigRef.Name,
		template.Spec.FailureDomain, fmt.Sprint(object.Spec.FailureDomains),
	}
	for _, key := range slices.Sorted(maps.Keys(template.Metadata.Labels)) {
		if reachesNode(key) {
			parts = append(parts, key, template.Metadata.Labels[key])
		}
	}
	for _, taint := range template.Spec.Taints {
		parts = append(parts, taint.ToString())
	}
	for _, key := range slices.Sorted(maps.Keys(object.Annotations)) {
		if strings.HasPrefix(key, capacityPrefix) {
			parts = append(parts, key, object.Annotations[key])
		}
	}
	return declare.Revision(parts...)
}

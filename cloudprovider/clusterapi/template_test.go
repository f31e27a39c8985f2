package clusterapi

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/csi"
)

func templateOf(t *testing.T, c *fakeCluster) *cloudprovider.Template {
	t.Helper()
	template, err := c.groups()[0].TemplateNodeInfo(t.Context())
	must(t, err)
	return template
}

func allocatable(template *cloudprovider.Template) map[corev1.ResourceName]string {
	amounts := map[corev1.ResourceName]string{}
	for name, amount := range template.Node.Status.Allocatable {
		amounts[name] = amount.String()
	}
	return amounts
}

func TestAnnotationsBeatTheInfrastructure(t *testing.T) {
	c := newCluster(t)
	c.set(kindInfra, "metal", "arm64", "status", "nodeInfo", "architecture")
	c.add(kindDeployment, "gpu", `
metadata:
  annotations: {`+bounded(0, 3)+`,
    cluster.x-k8s.io/autoscaling-options-maxnodeprovisiontime: 20m,
    capacity.cluster-autoscaler.kubernetes.io/memory: 15Gi,
    capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk: 80Gi,
    capacity.cluster-autoscaler.kubernetes.io/gpu-type: nvidia.com/gpu,
    capacity.cluster-autoscaler.kubernetes.io/gpu-count: "2",
    capacity.cluster-autoscaler.kubernetes.io/dra-driver: gpu.example.com,
    capacity.cluster-autoscaler.kubernetes.io/labels: "tier=ml, kubernetes.io/os=windows",
    capacity.cluster-autoscaler.kubernetes.io/taints: "gpu=yes:NoSchedule,spot:NoExecute",
    capacity.cluster-autoscaler.kubernetes.io/csi-driver: "ebs.csi.aws.com=25, efs.csi.aws.com=0"}
spec:
  replicas: 0
  template:
    metadata: {labels: {node-role.kubernetes.io/worker: "", team.node.cluster.x-k8s.io/name: ml, machine-only: x}}
    spec:
      failureDomain: rack-1
      taints: [{key: gpu, value: old, effect: NoSchedule, propagation: Always}]
      infrastructureRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: MetalMachineTemplate, name: metal}`)

	template := templateOf(t, c)
	equal(t, "allocatable", allocatable(template), map[corev1.ResourceName]string{
		"cpu": "4", "memory": "15Gi", "ephemeral-storage": "80Gi", "pods": "110", "nvidia.com/gpu": "2",
	})
	equal(t, "labels", template.Node.Labels, map[string]string{
		"tier": "ml", "node-role.kubernetes.io/worker": "", "team.node.cluster.x-k8s.io/name": "ml",
		corev1.LabelArchStable: "arm64", corev1.LabelOSStable: "windows", corev1.LabelTopologyZone: "rack-1",
	})
	equal(t, "guessed", template.GuessedLabels, []string{corev1.LabelTopologyZone})
	equal(t, "taints", template.Node.Spec.Taints, []corev1.Taint{{Key: "gpu", Value: "yes", Effect: "NoSchedule"}, {Key: "spot", Effect: "NoExecute"}})
	equal(t, "attach limits", template.AttachLimits, csi.Limits{"ebs.csi.aws.com": 25})
	equal(t, "devices", len(template.ResourceSlices[0].Spec.Devices), 2)
	equal(t, "origin", template.Origins["allocatable/cpu"], "MetalMachineTemplate metal")

	g := c.groups()[0]
	options, err := g.(cloudprovider.Tuner).Options(t.Context(), cloudprovider.Options{})
	must(t, err)
	equal(t, "options", options, cloudprovider.Options{MaxNodeProvisionTime: &metav1.Duration{Duration: 20 * time.Minute}})
	equal(t, "notices", noticesOf(t, g), nil)
}

func TestUnknownSizeIsLeftOutAndReported(t *testing.T) {
	c := newCluster(t)
	c.addGroup(kindSet, "web", 0, 3, 0)
	before := templateOf(t, c).Revision
	c.set(kindSet, "web", "absent", "spec", "template", "spec", "infrastructureRef", "name")
	t.Setenv("CAPI_SCALE_ZERO_DEFAULT_ARCH", "arm64")

	template := templateOf(t, c)
	equal(t, "allocatable", allocatable(template), map[corev1.ResourceName]string{"pods": "110"})
	equal(t, "architecture", template.Node.Labels[corev1.LabelArchStable], "arm64")
	equal(t, "same revision", template.Revision == before, false)
	equal(t, "notices", noticesOf(t, c.groups()[0]), []string{"TemplateIncomplete"})
}

func annotated(annotations map[string]string) (*cloudprovider.Template, []cloudprovider.Notice) {
	return declareTemplate(&scalable{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}}, infrastructure{}, "amd64")
}

func TestBadAnnotationIsReportedAndChangesNothing(t *testing.T) {
	plain, _ := annotated(nil)
	for name, value := range map[string]string{
		"cpu": "four", "memory": "-1Gi", "maxPods": "1e999999999", "gpu-count": "2", "labels": "tier", "taints": "gpu=yes",
		"csi-driver": "ebs.csi.aws.com", "disk": "1Gi",
	} {
		template, notices := annotated(map[string]string{capacityPrefix + name: value})
		equal(t, "notices of "+name, len(notices), 1)
		template.Revision = plain.Revision
		equal(t, "template with "+name, template, plain)
	}
}

func FuzzAnnotations(f *testing.F) {
	f.Add("labels", "a=b,c", "3")
	f.Add("taints", "a=b:NoSchedule,:", "-1")
	f.Add("csi-driver", "ebs.csi.aws.com=25", "")
	f.Add("gpu-count", "2000000000", "0")
	f.Add("memory", "1e18", "2147483648")
	f.Fuzz(func(t *testing.T, name, value, maxSize string) {
		annotations := map[string]string{
			capacityPrefix + "dra-driver": "gpu.example.com", capacityPrefix + name: value, defaultAPIGroup.key(optionsName + name): value,
			defaultAPIGroup.key(minSizeName): value, defaultAPIGroup.key(maxSizeName): maxSize,
		}
		if least, most, _, _ := defaultAPIGroup.bounds(annotations); least < 0 || least > most {
			t.Errorf("bounds are %d:%d", least, most)
		}
		if options, notices := defaultAPIGroup.options(annotations); (options == cloudprovider.Options{}) == (len(notices) == 0) {
			t.Errorf("the option is not either set or reported: %+v, %v", options, notices)
		}
		template, _ := annotated(annotations)
		labels := template.Node.Labels
		for _, taint := range template.Node.Spec.Taints {
			labels[taint.Key] = taint.Value
		}
		if errs := metavalidation.ValidateLabels(labels, nil); len(errs) > 0 {
			t.Errorf("no node could have this: %v", errs)
		}
		for resource, amount := range template.Node.Status.Allocatable {
			if amount.MilliValue() <= 0 {
				t.Errorf("%s is %s", resource, &amount)
			}
		}
	})
}

func FuzzDiscovery(f *testing.F) {
	f.Add("clusterapi:namespace=fleet,clusterName=shop,example.com/team=ml")
	f.Add("clusterapi:")
	f.Add("clusterapi:=,a==")
	f.Fuzz(func(t *testing.T, spec string) {
		s, err := parseSelection([]string{spec})
		if err != nil {
			return
		}
		if !s.selects(&scalable{ObjectMeta: metav1.ObjectMeta{Namespace: s[0].namespace, Labels: s[0].labels}}, s[0].cluster) {
			t.Errorf("%q does not select what it describes", spec)
		}
		if narrows := len(s[0].labels) > 0 || s[0].namespace+s[0].cluster != ""; narrows == s.selects(&scalable{}, "") {
			t.Errorf("%q misjudges a blank object", spec)
		}
	})
}

package main

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

const karpenterPool = `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: default}
spec: {nodeRegistrationDelay: %.0fs}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption: {consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: %s, budgets: [{nodes: "100%%"}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
`

// requireOnlyLoopback guards against Karpenter's metrics and health ports, which listen on every interface.
func requireOnlyLoopback(interfaces []net.Interface) error {
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("-karpenter would listen on %s; run in a network namespace that has only loopback, as `make bench KARPENTER=...` does", i.Name)
		}
	}
	return nil
}

// startKarpenter runs Karpenter's kwok provider, with an instance type for each of the workload's groups.
func (r *trial) startKarpenter(boot time.Duration) {
	for _, crd := range []string{
		"pkg/apis/crds/karpenter.sh_nodeclaims.yaml", "pkg/apis/crds/karpenter.sh_nodepools.yaml",
		"pkg/apis/crds/karpenter.sh_nodeoverlays.yaml", "kwok/apis/crds/karpenter.kwok.sh_kwoknodeclasses.yaml",
	} {
		r.ApplyFile(filepath.Join(r.program.source, crd))
	}
	consolidateAfter := "Never"
	if r.shrinks {
		consolidateAfter = shrinkAfter.String()
	}
	r.Apply(fmt.Sprintf(karpenterPool, boot.Seconds(), consolidateAfter))
	var types []instanceType
	for _, g := range r.workload.Groups {
		types = append(types, instanceTypeOf(g))
	}
	encoded, err := json.Marshal(types)
	harness.Must(r.t, err)
	r.StartAddOn("karpenter", []string{"KUBECONFIG=" + r.Kubeconfig}, r.program.binary,
		"--disable-leader-election", "--instance-types-file-path="+harness.WriteFile(r.t, "types.json", string(encoded)))
	r.fleet = nodeClaims{r}
}

type instanceType struct {
	Name             string              `json:"name"`
	Architecture     string              `json:"architecture"`
	OperatingSystems []string            `json:"operatingSystems"`
	Resources        corev1.ResourceList `json:"resources"`
	Offerings        []offering          `json:"offerings"`
}

type offering struct {
	Price        float64
	Requirements []corev1.NodeSelectorRequirement
}

// instanceTypeOf adds what the provider reserves, so that a node has the group's allocatable.
func instanceTypeOf(g *declared.NodeGroup) instanceType {
	resources := g.Spec.Template.Allocatable.DeepCopy()
	for name, reserved := range map[corev1.ResourceName]string{corev1.ResourceCPU: "100m", corev1.ResourceMemory: "10Mi"} {
		amount := resources[name]
		amount.Add(resource.MustParse(reserved))
		resources[name] = amount
	}
	is := func(key, value string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	}
	return instanceType{g.Name, "amd64", []string{"linux"}, resources, []offering{{*g.Spec.HourlyPrice, []corev1.NodeSelectorRequirement{
		is(corev1.LabelTopologyZone, g.Spec.Template.Labels[corev1.LabelTopologyZone]), is("karpenter.sh/capacity-type", "on-demand"),
	}}}}
}

// nodeClaims is Karpenter's fleet.
type nodeClaims struct{ *trial }

func (c nodeClaims) orders() (orders []fakecloud.Call) {
	list, err := c.Dynamic.Resource(schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}).List(c.t.Context(), metav1.ListOptions{})
	harness.Must(c.t, err)
	for _, claim := range slices.DeleteFunc(list.Items, func(u unstructured.Unstructured) bool { return u.GetDeletionTimestamp() != nil }) {
		orders = append(orders, fakecloud.Call{At: claim.GetCreationTimestamp().Time, Group: claim.GetLabels()[corev1.LabelInstanceTypeStable], Delta: 1})
	}
	slices.SortFunc(orders, func(a, b fakecloud.Call) int { return a.At.Compare(b.At) })
	return orders
}

func (c nodeClaims) sizes() map[string]int { return ordered(c.orders()) }

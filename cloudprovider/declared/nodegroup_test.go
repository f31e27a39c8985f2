package declared_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/cloudprovider/declared"
)

func group(t *testing.T, spec string) *declared.NodeGroup {
	t.Helper()
	var g declared.NodeGroup
	if err := yaml.UnmarshalStrict([]byte("{metadata: {name: g}, spec: {"+spec+"}}"), &g); err != nil {
		t.Fatal(err)
	}
	return &g
}

func TestValidateNamesTheField(t *testing.T) {
	for spec, want := range map[string]string{
		"minSize: 3, maxSize: 2": "spec.minSize",
		"maxSize: -1":            "spec.maxSize",
		"maxSize: 2000000":       "spec.maxSize",
		"hourlyPrice: -0.1":      "spec.hourlyPrice",
		"bootTime: -1s":          "spec.bootTime",
		"nodeSelector: {matchExpressions: [{key: a, operator: Is}]}": "spec.nodeSelector.matchExpressions[0].operator",
		"template: {taints: [{key: a}]}":                             "spec.template.taints[0].effect",
		"template: {allocatable: {cpus: 4}}":                         "spec.template.allocatable[cpus]",
		"template: {allocatable: {memory: -1Gi}}":                    "spec.template.allocatable[memory]",
		"template: {attachLimits: {ebs: -1}}":                        "spec.template.attachLimits[ebs]",
	} {
		if err := group(t, spec).Validate(); err == nil || !strings.HasPrefix(err.Error(), want+":") {
			t.Errorf("%s: got %v, want a fault in %s", spec, err, want)
		}
	}
	if err := group(t, "maxSize: 1, template: {allocatable: {cpu: 1, nvidia.com/gpu: 1, hugepages-2Mi: 1Gi}}").Validate(); err != nil {
		t.Error(err)
	}
}

func TestAGroupWithoutASelectorHasNoMembers(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"pool": "a"}}}
	for spec, want := range map[string]bool{"": false, "nodeSelector: {matchLabels: {pool: a}}": true, "nodeSelector: {matchLabels: {pool: b}}": false} {
		if got := group(t, spec).Selects(node); got != want {
			t.Errorf("%q selects: %v, want %v", spec, got, want)
		}
	}
}

func TestANewNodeIsAMemberOfItsGroup(t *testing.T) {
	g := group(t, "nodeSelector: {matchLabels: {pool: a}}, template: {labels: {disk: ssd}, attachLimits: {ebs: 25}}")
	template := g.Template()
	if diff := cmp.Diff(map[string]string{"pool": "a", "disk": "ssd"}, template.Node.Labels); diff != "" {
		t.Error(diff)
	}
	template.AttachLimits["ebs"] = 1
	if limit := g.Template().AttachLimits["ebs"]; limit != 25 {
		t.Errorf("a change to one template reached the next: %d", limit)
	}
	if group(t, "").Template() != nil {
		t.Error("a group that declares no template has one")
	}
}

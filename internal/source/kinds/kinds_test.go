package kinds

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type fleet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Roles []struct {
			Template *corev1.PodTemplateSpec `json:"template"`
		} `json:"roles"`
	} `json:"spec"`
}

func TestARowIsAllThatACustomKindNeeds(t *testing.T) {
	kind := list("Fleet", namespaced, []string{"example.com/v1"}, "fleets", func(*state) *[]*fleet { return nil })
	codec := NewCodec()
	object, err := codec.Object(kind, Document{JSON: []byte(`{"metadata": {"name": "f"}, "spec": {"roles": [{}, {"template": {"spec": {"containers":
		[{"env": [{"name": "A", "value": "secret"}], "resources": {"requests": {"cpu": -1}}}]}}}]}}`)})
	if err != nil {
		t.Fatal(err)
	}
	const fault = "spec.roles[1].template.spec.containers[0].resources.requests[cpu]"
	if err := codec.Prepare(kind, object); err == nil || !strings.Contains(err.Error(), fault) {
		t.Errorf("got %v, want a fault at %s", err, fault)
	}
	saved, err := json.Marshal(kind.Copy(object))
	if err != nil || strings.Contains(string(saved), "secret") || !strings.Contains(string(saved), `"kind":"Fleet"`) {
		t.Errorf("saved as %s, %v", saved, err)
	}
	if got := kind.Resource(); got != "fleets.example.com" {
		t.Errorf("the resource is %s", got)
	}
}

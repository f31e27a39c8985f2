package clusterapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tandem/tandem/cloudprovider"
)

const (
	kindDeployment = "MachineDeployment"
	kindSet        = "MachineSet"
	kindPool       = "MachinePool"
	kindMachine    = "Machine"

	// topologyManager is the field manager of ClusterClass topologies.
	topologyManager = "capi-topology"
)

// scalable is what Tandem reads of a MachineDeployment, MachineSet or
// MachinePool, in v1beta1 or v1beta2.
type scalable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterName    string                `json:"clusterName"`
		Replicas       *int32                `json:"replicas"`
		Selector       *metav1.LabelSelector `json:"selector"`
		ProviderIDList []string              `json:"providerIDList"`
		FailureDomains []string              `json:"failureDomains"`
		Template       machineTemplate       `json:"template"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
		// V1Beta2 holds the same conditions in v1beta1.
		V1Beta2 struct {
			Conditions []condition `json:"conditions"`
		} `json:"v1beta2"`
	} `json:"status"`
}

type condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

// paused reads the condition, which also shows a paused Cluster. A MachineDeployment's
// spec.paused is another thing: it stops rollouts, and not scaling.
func (s *scalable) paused(keys apiGroup) bool {
	_, annotated := s.Annotations[keys.key(pausedName)]
	return annotated || slices.Contains(slices.Concat(s.Status.Conditions, s.Status.V1Beta2.Conditions), condition{"Paused", "True"})
}

// replicasSetByTopology reports whether a ClusterClass topology owns spec.replicas, and would restore it.
func (s *scalable) replicasSetByTopology() bool {
	return slices.ContainsFunc(s.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var owned struct {
			Spec struct {
				Replicas *struct{} `json:"f:replicas"`
			} `json:"f:spec"`
		}
		fields, err := json.Marshal(entry.FieldsV1)
		return entry.Manager == topologyManager && err == nil && json.Unmarshal(fields, &owned) == nil && owned.Spec.Replicas != nil
	})
}

type machineTemplate struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec struct {
		Version           string    `json:"version"`
		InfrastructureRef reference `json:"infrastructureRef"`
		Bootstrap         struct {
			ConfigRef reference `json:"configRef"`
		} `json:"bootstrap"`
		FailureDomain string         `json:"failureDomain"`
		Taints        []machineTaint `json:"taints"`
	} `json:"spec"`
}

type machineTaint struct {
	corev1.Taint `json:",inline"`
	// Propagation is Always, or OnInitialization for a taint that is not put back once removed.
	Propagation string `json:"propagation"`
}

// reference has an APIGroup in v1beta2, and an APIVersion before.
type reference struct {
	APIGroup   string `json:"apiGroup"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func groupID(kind, namespace, name string) string {
	return kind + "/" + namespace + "/" + name
}

func (s *scalable) id() string {
	return groupID(s.Kind, s.Namespace, s.Name)
}

// ownerID is the ID of the object's owner of that kind, or "".
func ownerID(object metav1.ObjectMeta, kind string) string {
	for _, owner := range object.OwnerReferences {
		if owner.Kind == kind {
			return groupID(kind, object.Namespace, owner.Name)
		}
	}
	return ""
}

// infrastructure is what an infrastructure provider publishes for scaling from zero.
type infrastructure struct {
	Status struct {
		Capacity corev1.ResourceList `json:"capacity"`
		NodeInfo struct {
			Architecture    string `json:"architecture"`
			OperatingSystem string `json:"operatingSystem"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

// machine is what Tandem reads of a Machine.
type machine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		FailureReason  string `json:"failureReason"`
		FailureMessage string `json:"failureMessage"`
		Phase          string `json:"phase"`
		NodeRef        struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
		Deprecated struct {
			V1Beta1 failure `json:"v1beta1"`
		} `json:"deprecated"`
	} `json:"status"`
}

type failure struct {
	Reason  string `json:"failureReason"`
	Message string `json:"failureMessage"`
}

// standInID names a Machine that has no provider ID yet.
func (m *machine) standInID() string {
	return "clusterapi://" + m.Namespace + "/" + m.Name
}

func (m *machine) launchError() *cloudprovider.LaunchError {
	f := cmp.Or(failure{m.Status.FailureReason, m.Status.FailureMessage}, m.Status.Deprecated.V1Beta1)
	if m.Status.NodeRef.Name != "" || f == (failure{}) && m.Status.Phase != "Failed" {
		return nil
	}
	return &cloudprovider.LaunchError{Code: cmp.Or(f.Reason, "ProvisioningFailed"), Message: f.Message, OutOfResources: f.Reason == "InsufficientResources"}
}

func (m *machine) instance(leaving bool) cloudprovider.Instance {
	instance := cloudprovider.Instance{ID: cmp.Or(m.Spec.ProviderID, m.standInID()), State: cloudprovider.InstanceRunning}
	switch {
	case leaving || m.DeletionTimestamp != nil:
		instance.State = cloudprovider.InstanceDeleting
	case m.Status.NodeRef.Name == "":
		instance.State, instance.Error = cloudprovider.InstanceCreating, m.launchError()
	}
	return instance
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	value := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, value); err != nil {
		return nil, fmt.Errorf("reading %s %s/%s: %w", object.GetKind(), object.GetNamespace(), object.GetName(), err)
	}
	return value, nil
}

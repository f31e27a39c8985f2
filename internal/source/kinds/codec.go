package kinds

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	autoscalinginstall "k8s.io/kubernetes/pkg/apis/autoscaling/install"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	resourceinstall "k8s.io/kubernetes/pkg/apis/resource/install"
	schedulingdefaults "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/source/document"
	"github.com/tandem/tandem/internal/source/trim"
	"github.com/tandem/tandem/internal/source/validate"
)

// Codec takes objects from files and from a cluster through the same steps, so
// that both give the same State. It is safe for concurrent use.
type Codec struct {
	*document.Decoder
	scheme *runtime.Scheme
}

// NewCodec returns a Codec with the API server's defaults and conversions.
func NewCodec() *Codec {
	scheme := runtime.NewScheme()
	defaults := runtime.NewSchemeBuilder(coredefaults.RegisterDefaults, appsdefaults.RegisterDefaults,
		batchdefaults.RegisterDefaults, schedulingdefaults.RegisterDefaults, storagedefaults.RegisterDefaults)
	utilruntime.Must(defaults.AddToScheme(scheme))
	autoscalinginstall.Install(scheme)
	resourceinstall.Install(scheme)
	return &Codec{Decoder: document.NewDecoder(), scheme: scheme}
}

// Object decodes any version of a kind into the type that a State holds.
func (c *Codec) Object(kind *Kind, source document.Object) (metav1.Object, error) {
	switch {
	case kind.Name == hpa.NativeKind:
		return c.nativeAutoscaler(source)
	case source.APIVersion == devicesBeta1:
		return c.olderDevices(kind, source)
	}
	object := kind.New()
	if err := c.Decode(source, object, document.Strictness(kind.Name == hpa.Kind)); err != nil {
		return nil, err
	}
	if source.APIVersion == budgetsBeta1 {
		upgradeBudget(object)
	}
	return object, nil
}

// Prepare defaults and trims an object in place, and then returns its faults.
func (c *Codec) Prepare(kind *Kind, object metav1.Object) error {
	typed := object.(runtime.Object)
	setType(typed, kind)
	if pod, ok := object.(*corev1.Pod); ok {
		// Parsing the image's name would take longer than all other defaults together.
		trim.ForgetImages(pod)
	}
	c.scheme.Default(typed)
	trim.Object(object)
	if autoscaler, ok := object.(*hpa.Autoscaler); ok {
		autoscaler.Default()
		return autoscaler.Validate()
	}
	return validate.Object(object).ToAggregate()
}

// setType fills in the type, which protobuf and typed lists leave out.
func setType(object runtime.Object, kind *Kind) {
	if meta, ok := object.GetObjectKind().(*metav1.TypeMeta); ok {
		meta.APIVersion, meta.Kind = kind.Versions[0], kind.Name
	}
}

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
)

// Codec takes objects from files and from a cluster through the same steps, so
// that both give the same State. It is safe for concurrent use.
type Codec struct {
	*Decoder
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
	return &Codec{Decoder: NewDecoder(), scheme: scheme}
}

// Object decodes any version of a kind into the type that a State holds.
func (c *Codec) Object(kind *Kind, source Document) (metav1.Object, error) {
	switch {
	case kind.Name == hpa.NativeKind:
		return c.nativeAutoscaler(source)
	case source.APIVersion == devicesBeta1:
		return c.olderDevices(kind, source)
	}
	object := kind.New()
	if err := c.Decode(source, object, Strictness(kind.Name == hpa.Kind)); err != nil {
		return nil, err
	}
	if source.APIVersion == budgetsBeta1 {
		upgradeBudget(object)
	}
	return object, nil
}

// Prepare defaults and trims an object in place, and then returns its faults. A type
// may bring its own Default() and Validate() error.
func (c *Codec) Prepare(kind *Kind, object metav1.Object) error {
	// Protobuf and typed lists leave the type out.
	meta := object.(typed).GetObjectKind().(*metav1.TypeMeta)
	meta.APIVersion, meta.Kind = kind.Versions[0], kind.Name
	if pod, ok := object.(*corev1.Pod); ok {
		// Parsing the image's name would take longer than all other defaults together.
		forgetImages(pod)
	}
	if known, ok := object.(runtime.Object); ok {
		c.scheme.Default(known)
	} else {
		// A custom resource's template gets its defaults once it is a ReplicaSet's or a Job's.
		for _, template := range podTemplates(object) {
			defaulted := corev1.PodTemplate{Template: *template}
			c.scheme.Default(&defaulted)
			*template = defaulted.Template
		}
	}
	Trim(object)
	if own, ok := object.(interface{ Default() }); ok {
		own.Default()
	}
	if own, ok := object.(interface{ Validate() error }); ok {
		if err := own.Validate(); err != nil {
			return err
		}
	}
	return Validate(object).ToAggregate()
}

package world

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"
)

// NewClient returns the world's API server, as seen through a link. It has only the
// methods that the controller has the rights for: any other, such as deleting a pod,
// panics. client-go's fake will not do, since it neither sees contexts nor checks versions.
func NewClient(w *World, link Link) kubernetes.Interface { return clientset{api: api{w, link}} }

type (
	api struct {
		w    *World
		link Link
	}
	clientset struct {
		kubernetes.Interface
		api
	}
	core struct {
		coreclient.CoreV1Interface
		api
	}
	policy struct {
		policyclient.PolicyV1Interface
		api
	}
	storage struct {
		storageclient.StorageV1Interface
		api
	}
	nodes struct {
		coreclient.NodeInterface
		api
	}
	pods struct {
		coreclient.PodInterface
		api
		namespace string
	}
	budgets struct {
		policyclient.PodDisruptionBudgetInterface
		api
		namespace string
	}
	attachments struct {
		storageclient.VolumeAttachmentInterface
		api
	}
)

func (c clientset) CoreV1() coreclient.CoreV1Interface          { return core{api: c.api} }
func (c clientset) PolicyV1() policyclient.PolicyV1Interface    { return policy{api: c.api} }
func (c clientset) StorageV1() storageclient.StorageV1Interface { return storage{api: c.api} }
func (c core) Nodes() coreclient.NodeInterface                  { return nodes{api: c.api} }

func (c core) Pods(namespace string) coreclient.PodInterface {
	return pods{api: c.api, namespace: namespace}
}

func (c storage) VolumeAttachments() storageclient.VolumeAttachmentInterface {
	return attachments{api: c.api}
}

func (c policy) PodDisruptionBudgets(namespace string) policyclient.PodDisruptionBudgetInterface {
	return budgets{api: c.api, namespace: namespace}
}

// Object is a pointer to an API type.
type Object[T any] interface {
	comparable
	metav1.Object
	DeepCopy() T
}

// Get reads an object, as the API server would.
func Get[T Object[T]](ctx context.Context, link Link, verb Verb, name string, stored func() T) (T, error) {
	return Send(ctx, link, Call{Verb: verb, Name: name}, func(int) (none T, _ error) {
		if object := stored(); object != none {
			return object.DeepCopy(), nil
		}
		return none, notFound(name)
	})
}

// Write creates or updates an object, as the API server would. put stores it under a new version.
func Write[T Object[T]](ctx context.Context, link Link, verb Verb, create bool, sent T, stored func() T, put func(T)) (T, error) {
	sent = sent.DeepCopy()
	name := sent.GetName()
	return Send(ctx, link, Call{Verb: verb, Name: name}, func(int) (none T, _ error) {
		switch old := stored(); {
		case create && old != none:
			return none, apierrors.NewAlreadyExists(schema.GroupResource{}, name)
		case !create && old == none:
			return none, notFound(name)
		case !create && sent.GetResourceVersion() != "" && sent.GetResourceVersion() != old.GetResourceVersion():
			return none, Conflict(name)
		}
		put(sent)
		return sent.DeepCopy(), nil
	})
}

// Conflict is the API server's answer to a write of an old version.
func Conflict(name string) error {
	return apierrors.NewConflict(schema.GroupResource{}, name, errors.New("the object has been modified"))
}

func notFound(name string) error { return apierrors.NewNotFound(schema.GroupResource{}, name) }

func (c nodes) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Node, error) {
	return Get(ctx, c.link, GetNode, name, func() *corev1.Node { return c.w.Node(name) })
}

func (c nodes) List(ctx context.Context, _ metav1.ListOptions) (*corev1.NodeList, error) {
	return Send(ctx, c.link, Call{Verb: ListNodes}, func(omit int) (*corev1.NodeList, error) {
		return &corev1.NodeList{Items: values(shortened(c.w.Nodes, omit), metav1.NamespaceAll)}, nil
	})
}

func (c nodes) Update(ctx context.Context, node *corev1.Node, _ metav1.UpdateOptions) (*corev1.Node, error) {
	name := node.Name
	return Write(ctx, c.link, UpdateNode, false, node, func() *corev1.Node { return c.w.Node(name) }, c.w.PutNode)
}

func (c pods) stored(name string) func() *corev1.Pod {
	return func() *corev1.Pod { return Find(c.w.Pods, c.namespace, name) }
}

func (c pods) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Pod, error) {
	return Get(ctx, c.link, GetPod, name, c.stored(name))
}

func (c pods) List(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	byField, fieldErr := fields.ParseSelector(options.FieldSelector)
	byLabel, labelErr := labels.Parse(options.LabelSelector)
	if err := errors.Join(fieldErr, labelErr); err != nil {
		return nil, err
	}
	node, onNode := byField.RequiresExactMatch("spec.nodeName")
	return Send(ctx, c.link, Call{Verb: ListPods, Name: node}, func(omit int) (*corev1.PodList, error) {
		selected := c.w.PodsWhere(func(pod *corev1.Pod) bool {
			return (!onNode || pod.Spec.NodeName == node) && byLabel.Matches(labels.Set(pod.Labels))
		})
		return &corev1.PodList{Items: values(shortened(selected, omit), c.namespace)}, nil
	})
}

func (c pods) Update(ctx context.Context, pod *corev1.Pod, _ metav1.UpdateOptions) (*corev1.Pod, error) {
	return Write(ctx, c.link, UpdatePod, false, pod, c.stored(pod.Name), c.w.PutPod)
}

// Patch reads every patch as a strategic merge, which is the same as a plain merge for maps and for tolerations.
func (c pods) Patch(ctx context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Pod, error) {
	return Send(ctx, c.link, Call{Verb: PatchPod, Name: name}, func(int) (*corev1.Pod, error) {
		old, pod := c.stored(name)(), &corev1.Pod{}
		if old == nil {
			return nil, notFound(name)
		}
		data, err := json.Marshal(old)
		if err == nil {
			data, err = strategicpatch.StrategicMergePatch(data, patch, pod)
		}
		if err == nil {
			err = json.Unmarshal(data, pod)
		}
		switch {
		case err != nil:
			return nil, apierrors.NewBadRequest(err.Error())
		case pod.UID != old.UID || pod.ResourceVersion != old.ResourceVersion:
			return nil, Conflict(name)
		}
		// JSON has cut the times to seconds.
		pod.CreationTimestamp, pod.DeletionTimestamp, pod.Status = old.CreationTimestamp, old.DeletionTimestamp, old.Status
		c.w.PutPod(pod)
		return pod.DeepCopy(), nil
	})
}

func (c pods) EvictV1(ctx context.Context, eviction *policyv1.Eviction) error {
	name, options := eviction.Name, eviction.DeleteOptions
	return c.link(ctx, Call{Verb: Evict, Name: name, Count: int(*options.GracePeriodSeconds)}, func(int) error {
		switch pod := c.stored(name)(); {
		case pod == nil:
			return notFound(name)
		case pod.UID != *options.Preconditions.UID:
			return Conflict(name)
		case !c.w.Evict(pod, *options.GracePeriodSeconds):
			return apierrors.NewTooManyRequests("the eviction would violate a disruption budget", 0)
		}
		return nil
	})
}

func (c budgets) List(ctx context.Context, _ metav1.ListOptions) (*policyv1.PodDisruptionBudgetList, error) {
	return Send(ctx, c.link, Call{Verb: ListBudgets}, func(omit int) (*policyv1.PodDisruptionBudgetList, error) {
		return &policyv1.PodDisruptionBudgetList{Items: values(shortened(c.w.Budgets(), omit), c.namespace)}, nil
	})
}

func (c attachments) Get(ctx context.Context, name string, _ metav1.GetOptions) (*storagev1.VolumeAttachment, error) {
	return Get(ctx, c.link, GetAttachment, name, func() *storagev1.VolumeAttachment { return Find(c.w.VolumeAttachments, "", name) })
}

// values returns the items of a list in one namespace, or in all.
func values[T any, P interface {
	*T
	metav1.Object
}](objects []P, namespace string) []T {
	list := make([]T, 0, len(objects))
	for _, object := range objects {
		if namespace == metav1.NamespaceAll || object.GetNamespace() == namespace {
			list = append(list, *object)
		}
	}
	return list
}

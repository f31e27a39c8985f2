package worldtest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	policyclient "k8s.io/client-go/kubernetes/typed/policy/v1"
	storageclient "k8s.io/client-go/kubernetes/typed/storage/v1"

	"github.com/tandem/tandem/internal/testing/fixture"
)

// Client returns the process's API client. It has only the methods that the
// controller has the rights for: any other, such as deleting a pod, panics.
// client-go's fake will not do, since it neither sees contexts nor checks versions.
func (p *Process) Client() kubernetes.Interface { return clientset{p: p} }

type (
	clientset struct {
		kubernetes.Interface
		p *Process
	}
	core struct {
		coreclient.CoreV1Interface
		p *Process
	}
	policy struct {
		policyclient.PolicyV1Interface
		p *Process
	}
	storage struct {
		storageclient.StorageV1Interface
		p *Process
	}
	coordination struct {
		coordinationclient.CoordinationV1Interface
		p *Process
	}
	nodes struct {
		coreclient.NodeInterface
		p *Process
	}
	pods struct {
		coreclient.PodInterface
		p *Process
	}
	configMaps struct {
		coreclient.ConfigMapInterface
		p *Process
	}
	events struct {
		coreclient.EventInterface
		p *Process
	}
	budgets struct {
		policyclient.PodDisruptionBudgetInterface
		p *Process
	}
	attachments struct {
		storageclient.VolumeAttachmentInterface
		p *Process
	}
	leases struct {
		coordinationclient.LeaseInterface
		p *Process
	}
)

func (c clientset) CoreV1() coreclient.CoreV1Interface          { return core{p: c.p} }
func (c clientset) PolicyV1() policyclient.PolicyV1Interface    { return policy{p: c.p} }
func (c clientset) StorageV1() storageclient.StorageV1Interface { return storage{p: c.p} }
func (c clientset) CoordinationV1() coordinationclient.CoordinationV1Interface {
	return coordination{p: c.p}
}

func (c core) Nodes() coreclient.NodeInterface                         { return nodes{p: c.p} }
func (c core) Pods(string) coreclient.PodInterface                     { return pods{p: c.p} }
func (c core) ConfigMaps(string) coreclient.ConfigMapInterface         { return configMaps{p: c.p} }
func (c core) Events(string) coreclient.EventInterface                 { return events{p: c.p} }
func (c coordination) Leases(string) coordinationclient.LeaseInterface { return leases{p: c.p} }
func (c storage) VolumeAttachments() storageclient.VolumeAttachmentInterface {
	return attachments{p: c.p}
}
func (c policy) PodDisruptionBudgets(string) policyclient.PodDisruptionBudgetInterface {
	return budgets{p: c.p}
}

// object is a pointer to an API type.
type object[T any] interface {
	comparable
	metav1.Object
	DeepCopy() T
}

func copyOf[T object[T]](stored T, name string) (none T, err error) {
	if stored == none {
		return none, apierrors.NewNotFound(schema.GroupResource{}, name)
	}
	return stored.DeepCopy(), nil
}

// Conflict is the API server's answer to a write of an old version.
func Conflict(name string) error {
	return apierrors.NewConflict(schema.GroupResource{}, name, errors.New("the object has been modified"))
}

// write creates or updates an object, as the API server would.
func write[T object[T]](ctx context.Context, p *Process, verb Verb, create bool, sent T, stored func() T, put func(T)) (T, error) {
	sent = sent.DeepCopy()
	name := sent.GetName()
	return send(ctx, p, Call{Verb: verb, Name: name}, func(Fate) (none T, err error) {
		switch old := stored(); {
		case create && old != none:
			return none, apierrors.NewAlreadyExists(schema.GroupResource{}, name)
		case !create && old == none:
			return none, apierrors.NewNotFound(schema.GroupResource{}, name)
		case !create && sent.GetResourceVersion() != "" && sent.GetResourceVersion() != old.GetResourceVersion():
			return none, Conflict(name)
		}
		p.world.touch(sent)
		put(sent)
		return sent.DeepCopy(), nil
	})
}

func (c nodes) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Node, error) {
	return send(ctx, c.p, Call{Verb: GetNode, Name: name}, func(Fate) (*corev1.Node, error) { return copyOf(c.p.world.Node(name), name) })
}

func (c nodes) List(ctx context.Context, _ metav1.ListOptions) (*corev1.NodeList, error) {
	return send(ctx, c.p, Call{Verb: ListNodes}, func(fate Fate) (*corev1.NodeList, error) {
		return &corev1.NodeList{Items: values(shortened(c.p.world.Nodes, fate))}, nil
	})
}

func (c nodes) Update(ctx context.Context, node *corev1.Node, _ metav1.UpdateOptions) (*corev1.Node, error) {
	w := c.p.world
	return write(ctx, c.p, UpdateNode, false, node, func() *corev1.Node { return w.Node(node.Name) }, w.putNode)
}

func (c pods) List(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	node := strings.TrimPrefix(options.FieldSelector, "spec.nodeName=")
	return send(ctx, c.p, Call{Verb: ListPods, Name: node}, func(fate Fate) (*corev1.PodList, error) {
		onNode := c.p.world.podsWhere(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node })
		return &corev1.PodList{Items: values(shortened(onNode, fate))}, nil
	})
}

func (c pods) EvictV1(ctx context.Context, eviction *policyv1.Eviction) error {
	w, name, options := c.p.world, eviction.Name, eviction.DeleteOptions
	return do(ctx, c.p, Call{Verb: Evict, Name: name, Count: int(*options.GracePeriodSeconds)}, func() error {
		pod, err := copyOf(w.Pod(name), name)
		switch {
		case err != nil || pod.DeletionTimestamp != nil:
			return err
		case pod.UID != *options.Preconditions.UID:
			return Conflict(name)
		}
		if workload := w.WorkloadOf(pod); workload != nil && len(w.Running(workload)) <= workload.MinAvailable {
			return apierrors.NewTooManyRequests("the eviction would violate a disruption budget", 0)
		}
		w.stop(pod, *options.GracePeriodSeconds)
		return nil
	})
}

// Patch takes only annotations.
func (c pods) Patch(ctx context.Context, name string, _ types.PatchType, data []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Pod, error) {
	var patch corev1.Pod
	if err := json.Unmarshal(data, &patch); err != nil {
		return nil, err
	}
	return send(ctx, c.p, Call{Verb: PatchPod, Name: name}, func(Fate) (*corev1.Pod, error) {
		pod, err := copyOf(c.p.world.Pod(name), name)
		if err != nil {
			return nil, err
		}
		for key, value := range patch.Annotations {
			if metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value); value == "" {
				delete(pod.Annotations, key)
			}
		}
		fixture.Insert(&c.p.world.Pods, pod)
		return pod.DeepCopy(), nil
	})
}

func (c budgets) List(ctx context.Context, _ metav1.ListOptions) (*policyv1.PodDisruptionBudgetList, error) {
	return send(ctx, c.p, Call{Verb: ListBudgets}, func(fate Fate) (*policyv1.PodDisruptionBudgetList, error) {
		return &policyv1.PodDisruptionBudgetList{Items: values(shortened(c.p.world.budgets(), fate))}, nil
	})
}

func (c attachments) Get(ctx context.Context, name string, _ metav1.GetOptions) (*storagev1.VolumeAttachment, error) {
	return send(ctx, c.p, Call{Verb: GetAttachment, Name: name}, func(Fate) (*storagev1.VolumeAttachment, error) {
		return copyOf(find(c.p.world.Attachments, name), name)
	})
}

func (c configMaps) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	return send(ctx, c.p, Call{Verb: GetConfigMap, Name: name}, func(Fate) (*corev1.ConfigMap, error) {
		return copyOf(c.p.world.ConfigMap(name), name)
	})
}

func (c configMaps) Create(ctx context.Context, configMap *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return c.write(ctx, CreateConfigMap, configMap)
}

func (c configMaps) Update(ctx context.Context, configMap *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	return c.write(ctx, UpdateConfigMap, configMap)
}

func (c configMaps) write(ctx context.Context, verb Verb, configMap *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	w, name := c.p.world, configMap.Name
	return write(ctx, c.p, verb, verb == CreateConfigMap, configMap,
		func() *corev1.ConfigMap { return w.ConfigMap(name) }, func(written *corev1.ConfigMap) { fixture.Insert(&w.ConfigMaps, written) })
}

func (c configMaps) Delete(ctx context.Context, name string, _ metav1.DeleteOptions) error {
	return do(ctx, c.p, Call{Verb: DeleteConfigMap, Name: name}, func() error {
		_, err := copyOf(c.p.world.ConfigMap(name), name)
		c.p.world.ConfigMaps = without(c.p.world.ConfigMaps, name)
		return err
	})
}

func (c events) Create(ctx context.Context, event *corev1.Event, _ metav1.CreateOptions) (*corev1.Event, error) {
	return send(ctx, c.p, Call{Verb: CreateEvent}, func(Fate) (*corev1.Event, error) {
		c.p.world.Events = append(c.p.world.Events, event)
		return event, nil
	})
}

// Patch takes the repetition of an event, and lists it like a new one.
func (c events) Patch(ctx context.Context, name string, _ types.PatchType, _ []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Event, error) {
	return send(ctx, c.p, Call{Verb: CreateEvent}, func(Fate) (*corev1.Event, error) {
		w := c.p.world
		for _, event := range slices.Backward(w.Events) {
			if event.Name == name {
				repeated := event.DeepCopy()
				repeated.Count++
				w.Events = append(w.Events, repeated)
				return repeated, nil
			}
		}
		return nil, apierrors.NewNotFound(corev1.Resource("events"), name)
	})
}

func (c leases) Get(ctx context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return send(ctx, c.p, Call{Verb: GetLease, Name: name}, func(Fate) (*coordinationv1.Lease, error) { return copyOf(c.p.world.Lease, name) })
}

func (c leases) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.write(ctx, true, lease)
}

func (c leases) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return c.write(ctx, false, lease)
}

func (c leases) write(ctx context.Context, create bool, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	w := c.p.world
	return write(ctx, c.p, WriteLease, create, lease, func() *coordinationv1.Lease { return w.Lease }, func(written *coordinationv1.Lease) { w.Lease = written })
}

// Holder names the Lease's holder, and is empty if there is none.
func (w *World) Holder() string {
	if w.Lease == nil {
		return ""
	}
	return *w.Lease.Spec.HolderIdentity
}

// HandLease gives the Lease to someone behind its holder's back.
func (w *World) HandLease(holder string) {
	w.Lease = w.Lease.DeepCopy()
	w.Lease.Spec.HolderIdentity = &holder
	w.touch(w.Lease)
}

func values[T any](pointers []*T) []T {
	list := make([]T, len(pointers))
	for i, pointer := range pointers {
		list[i] = *pointer
	}
	return list
}

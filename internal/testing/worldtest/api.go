package worldtest

import (
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/world"
)

// Provider returns the process's cloud provider.
func (p *Process) Provider() cloudprovider.CloudProvider {
	return world.NewProvider(p.world.World, p.link)
}

// Client returns the world's API client, with ConfigMaps, events and the Lease added.
func (p *Process) Client() kubernetes.Interface {
	return clientset{world.NewClient(p.world.World, p.link), p}
}

type (
	clientset struct {
		kubernetes.Interface
		p *Process
	}
	core struct {
		coreclient.CoreV1Interface
		p *Process
	}
	coordination struct {
		coordinationclient.CoordinationV1Interface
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
	leases struct {
		coordinationclient.LeaseInterface
		p *Process
	}
)

func (c clientset) CoreV1() coreclient.CoreV1Interface { return core{c.Interface.CoreV1(), c.p} }
func (c clientset) CoordinationV1() coordinationclient.CoordinationV1Interface {
	return coordination{p: c.p}
}

func (c core) ConfigMaps(string) coreclient.ConfigMapInterface         { return configMaps{p: c.p} }
func (c core) Events(string) coreclient.EventInterface                 { return events{p: c.p} }
func (c coordination) Leases(string) coordinationclient.LeaseInterface { return leases{p: c.p} }

func (c configMaps) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	return world.Get(ctx, c.p.link, GetConfigMap, name, func() *corev1.ConfigMap { return c.p.world.ConfigMap(name) })
}

func (c configMaps) Create(ctx context.Context, configMap *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return c.write(ctx, CreateConfigMap, configMap)
}

func (c configMaps) Update(ctx context.Context, configMap *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	return c.write(ctx, UpdateConfigMap, configMap)
}

func (c configMaps) write(ctx context.Context, verb Verb, configMap *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	w, name := c.p.world, configMap.Name
	return world.Write(ctx, c.p.link, verb, verb == CreateConfigMap, configMap, func() *corev1.ConfigMap { return w.ConfigMap(name) },
		func(written *corev1.ConfigMap) { w.Touch(written); world.Put(&w.ConfigMaps, written) })
}

func (c configMaps) Delete(ctx context.Context, name string, _ metav1.DeleteOptions) error {
	return c.p.link(ctx, Call{Verb: DeleteConfigMap, Name: name}, func(int) error {
		stored := c.p.world.ConfigMap(name)
		if stored == nil {
			return apierrors.NewNotFound(corev1.Resource("configmaps"), name)
		}
		world.Drop(&c.p.world.ConfigMaps, stored.Namespace, name)
		return nil
	})
}

func (c events) Create(ctx context.Context, event *corev1.Event, _ metav1.CreateOptions) (*corev1.Event, error) {
	return world.Send(ctx, c.p.link, Call{Verb: CreateEvent}, func(int) (*corev1.Event, error) {
		c.p.world.Events = append(c.p.world.Events, event)
		return event, nil
	})
}

// Patch takes the repetition of an event, and lists it like a new one.
func (c events) Patch(ctx context.Context, name string, _ types.PatchType, _ []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Event, error) {
	return world.Send(ctx, c.p.link, Call{Verb: CreateEvent}, func(int) (*corev1.Event, error) {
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
	return world.Get(ctx, c.p.link, GetLease, name, func() *coordinationv1.Lease { return c.p.world.Lease })
}

func (c leases) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.write(ctx, true, lease)
}

func (c leases) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return c.write(ctx, false, lease)
}

func (c leases) write(ctx context.Context, create bool, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	w := c.p.world
	return world.Write(ctx, c.p.link, WriteLease, create, lease, func() *coordinationv1.Lease { return w.Lease },
		func(written *coordinationv1.Lease) { w.Touch(written); w.Lease = written })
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
	w.Touch(w.Lease)
}

package kinds

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
)

// Endpoint is where a cluster serves one kind.
type Endpoint struct {
	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Required reports whether planning is unsafe without the kind.
func (k *Kind) Required() bool { return k.Adds == needed }

// Resource names the kind as roles and kubectl do, such as replicasets.apps.
func (k *Kind) Resource() string { return k.ResourceAt(k.Versions[0]).GroupResource().String() }

// ResourceAt returns the kind's resource in one of its versions.
func (k *Kind) ResourceAt(apiVersion string) schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, k.Name))
	return plural
}

// Endpoint returns nil for a custom resource if custom is nil. Tandem's own ConfigMaps are in home.
func (k *Kind) Endpoint(client kubernetes.Interface, custom dynamic.Interface, home string) *Endpoint {
	if k.builtIn != nil {
		return k.builtIn(client, home)
	}
	if custom == nil {
		return nil
	}
	var served atomic.Int32
	resource := func() dynamic.ResourceInterface { return custom.Resource(k.ResourceAt(k.Versions[served.Load()])) }
	return &Endpoint{
		List: func(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
			for range k.Versions {
				if list, err = resource().List(ctx, options); !apierrors.IsNotFound(err) {
					break
				}
				served.Store((served.Load() + 1) % int32(len(k.Versions)))
			}
			return list, err
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return resource().Watch(ctx, options)
		},
	}
}

// via reads a built-in kind through its typed client, which speaks protobuf.
func (k *Kind) via(endpoint func(kube) *Endpoint) *Kind {
	k.builtIn = func(client kube, _ string) *Endpoint { return endpoint(client) }
	return k
}

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func at[List runtime.Object](client listWatcher[List]) *Endpoint {
	return &Endpoint{Watch: client.Watch, List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}}
}

// only narrows an endpoint to the object of one name.
func (e *Endpoint) only(name string) *Endpoint {
	return &Endpoint{List: named(e.List, name), Watch: named(e.Watch, name)}
}

func named[Reply any](ask func(context.Context, metav1.ListOptions) (Reply, error), name string) func(context.Context, metav1.ListOptions) (Reply, error) {
	return func(ctx context.Context, options metav1.ListOptions) (Reply, error) {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
		return ask(ctx, options)
	}
}

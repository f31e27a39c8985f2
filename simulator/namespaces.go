package simulator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/tandem/tandem/simulator/internal/engine"
)

// namespaces serves namespace labels to affinity terms. A namespace that pods
// use but the input lacks gets the one label that every namespace has.
type namespaces struct {
	informer cache.SharedIndexInformer
	byName   map[string]*corev1.Namespace
	byLabel  map[[2]string][]string
}

func (n *namespaces) init(e *engine.Engine, known []*corev1.Namespace) {
	n.informer = e.Informers.Core().V1().Namespaces().Informer()
	n.byName = make(map[string]*corev1.Namespace, len(known))
	for _, namespace := range known {
		n.byName[namespace.Name] = namespace
	}
	store(n.informer, known...)
}

func (n *namespaces) ensure(name string) *corev1.Namespace {
	namespace := n.byName[name]
	if namespace == nil {
		namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}}
		n.byName[name] = namespace
		store(n.informer, namespace)
	}
	return namespace
}

// Labels implements topology.Namespaces, as does With.
func (n *namespaces) Labels(name string) labels.Set { return n.ensure(name).Labels }

func (n *namespaces) With(key, value string) []string {
	if n.byLabel == nil {
		n.byLabel = map[[2]string][]string{}
		for name, namespace := range n.byName {
			for key, value := range namespace.Labels {
				n.byLabel[[2]string{key, value}] = append(n.byLabel[[2]string{key, value}], name)
			}
		}
	}
	found := n.byLabel[[2]string{key, value}]
	if key == corev1.LabelMetadataName {
		return append(slices.Clip(found), value)
	}
	return found
}

// store fills an informer's cache. Its only error is an object with no metadata.
func store[T metav1.Object](informer cache.SharedIndexInformer, objects ...T) {
	for _, object := range objects {
		_ = informer.GetStore().Add(object)
	}
}

func unstore(informer cache.SharedIndexInformer, object metav1.Object) {
	_ = informer.GetStore().Delete(object)
}

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

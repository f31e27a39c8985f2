// Package kinds lists the kinds of object that a cluster.State holds, and turns
// their JSON into objects as the API server would store them.
package kinds

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

// PriorityConfigMap is the name of the priority expander's ConfigMap.
const PriorityConfigMap = "cluster-autoscaler-priority-expander"

// Kind is one kind of object.
type Kind struct {
	Name       string
	Namespaced bool
	// Versions are the apiVersions that are read. A live cluster is asked for the first.
	Versions []string
	// Adds says what reading the kind is good for, if planning can do without it.
	Adds string
	// builtIn is nil for a kind that is read through the dynamic client.
	builtIn func(client kube, home string) *Endpoint
	// New returns an empty object of the type that a State holds.
	New func() metav1.Object
	// Of returns a State's objects of this kind.
	Of func(*cluster.State) []metav1.Object
	// Bind converts sorted objects once, for any number of States.
	Bind func([]metav1.Object) (addTo func(*cluster.State))
}

type pointer[T any] interface {
	*T
	metav1.Object
	typed
}

// typed is what embedding metav1.TypeMeta gives.
type typed interface{ GetObjectKind() schema.ObjectKind }

// list describes a kind that has a list of the State to itself.
func list[T any, P pointer[T]](name string, namespaced bool, versions []string, adds string, field func(*state) *[]P) *Kind {
	return &Kind{
		Name: name, Namespaced: namespaced, Versions: versions, Adds: adds,
		New: func() metav1.Object { return P(new(T)) },
		Of:  func(s *state) []metav1.Object { return widen(*field(s)) },
		Bind: func(objects []metav1.Object) func(*state) {
			narrowed := narrow[P](objects)
			return func(s *state) { *field(s) = narrowed }
		},
	}
}

// autoscalers describes one of the two kinds that share State.Autoscalers.
func autoscalers(name string, versions []string, adds string) *Kind {
	return &Kind{
		Name: name, Namespaced: true, Versions: versions, Adds: adds,
		New: func() metav1.Object { return &hpa.Autoscaler{} },
		Of: func(s *state) []metav1.Object {
			return widen(slices.DeleteFunc(slices.Clone(s.Autoscalers), func(a *hpa.Autoscaler) bool { return a.Kind != name }))
		},
		Bind: func(objects []metav1.Object) func(*state) {
			narrowed := narrow[*hpa.Autoscaler](objects)
			return func(s *state) { s.Autoscalers = mergeAutoscalers(s.Autoscalers, narrowed) }
		},
	}
}

func mergeAutoscalers(some, others []*hpa.Autoscaler) []*hpa.Autoscaler {
	switch {
	case len(some) == 0:
		return others
	case len(others) == 0:
		return some
	}
	all := slices.Concat(some, others)
	slices.SortFunc(all, func(a, b *hpa.Autoscaler) int { return cmp.Or(Compare(a, b), strings.Compare(a.Kind, b.Kind)) })
	return all
}

// priorities describes the one ConfigMap that matters. A State holds only its text.
func priorities() *Kind {
	return &Kind{
		Name: "ConfigMap", Namespaced: true, Versions: []string{"v1"}, Adds: "the priority expander",
		builtIn: func(k kube, home string) *Endpoint { return at(k.CoreV1().ConfigMaps(home)).only(PriorityConfigMap) },
		New:     func() metav1.Object { return &corev1.ConfigMap{} },
		Of:      func(*state) []metav1.Object { return nil },
		Bind: func(objects []metav1.Object) func(*state) {
			return func(s *state) {
				for _, configMap := range narrow[*corev1.ConfigMap](objects) {
					if configMap.Name == PriorityConfigMap {
						s.ExpanderPriorities = configMap.Data[prioritiesKey]
					}
				}
			}
		},
	}
}

func widen[P metav1.Object](typed []P) []metav1.Object {
	objects := make([]metav1.Object, len(typed))
	for i, object := range typed {
		objects[i] = object
	}
	return objects
}

func narrow[P metav1.Object](objects []metav1.Object) []P {
	if len(objects) == 0 {
		return nil
	}
	typed := make([]P, len(objects))
	for i, object := range objects {
		typed[i] = object.(P)
	}
	return typed
}

// Compare orders objects as a State does: by namespace, then name.
func Compare(a, b metav1.Object) int {
	if order := strings.Compare(a.GetNamespace(), b.GetNamespace()); order != 0 {
		return order
	}
	return strings.Compare(a.GetName(), b.GetName())
}

// Copy returns a deep copy, also of a custom resource whose type has no method for it.
func (k *Kind) Copy(object metav1.Object) metav1.Object {
	if known, ok := object.(runtime.Object); ok {
		return known.DeepCopyObject().(metav1.Object)
	}
	// The object was decoded from JSON, so it encodes and decodes again.
	data, _ := json.Marshal(object)
	copied := k.New()
	_ = json.Unmarshal(data, copied)
	return copied
}

// Describe names an object for a message: KIND NAMESPACE/NAME.
func (k *Kind) Describe(object metav1.Object) string {
	if k.Namespaced {
		return k.Name + " " + object.GetNamespace() + "/" + object.GetName()
	}
	return k.Name + " " + object.GetName()
}

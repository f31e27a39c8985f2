package kinds

import (
	"iter"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// podTemplates finds the pod templates in an object of any kind, so that a new
// kind cannot bring its containers' environment into a snapshot.
func podTemplates(object metav1.Object) iter.Seq2[*field.Path, *corev1.PodTemplateSpec] {
	return func(yield func(*field.Path, *corev1.PodTemplateSpec) bool) {
		if _, isPod := object.(*corev1.Pod); !isPod {
			walkTemplates(nil, reflect.ValueOf(object), yield)
		}
	}
}

func walkTemplates(path *field.Path, value reflect.Value, yield func(*field.Path, *corev1.PodTemplateSpec) bool) bool {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice:
		for i := range value.Len() {
			if !walkTemplates(path.Index(i), value.Index(i), yield) {
				return false
			}
		}
	case reflect.Struct:
		if template, ok := value.Addr().Interface().(*corev1.PodTemplateSpec); ok {
			return yield(path, template)
		}
		for member, content := range value.Fields() {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			below := path
			if name != "" {
				below = path.Child(name)
			}
			if member.IsExported() && name != "metadata" && name != "status" && !walkTemplates(below, content, yield) {
				return false
			}
		}
	}
	return true
}

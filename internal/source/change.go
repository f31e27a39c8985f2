package source

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/files"
	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/nodegroups"
)

// applyChange returns the base as it would be with the request's Change applied. The base is left as it is.
func (r Request) applyChange(ctx context.Context, base *cluster.State, inferred []string) (*cluster.State, error) {
	content, err := files.Read(ctx, files.Request{Paths: r.Change, Stdin: r.Stdin, Base: base})
	if err != nil {
		return nil, err
	}
	if content.Snapshot != nil {
		return nil, errors.New("the change holds a snapshot, which is a whole cluster; give it with --base")
	}
	state := content.State
	if len(state.ScaledObjects) > 0 {
		// KEDA may set a workload's replicas, which must not reach the base.
		replaceObjects(state, func(kind *kinds.Kind, objects []metav1.Object) {
			for i, object := range objects {
				if slices.ContainsFunc(cluster.InNamespace(state.ScaledObjects, object.GetNamespace()), func(scaled *cluster.ScaledObject) bool {
					target := scaled.Spec.ScaleTargetRef
					return target.Name == object.GetName() && cmp.Or(target.Kind, cluster.KindDeployment) == kind.Name
				}) {
					objects[i] = kind.Copy(object)
				}
			}
		})
		applyScaledObjects(state)
	}
	keepUnchanged(state, base)
	if len(content.Groups) == 0 && len(state.Nodes) == len(base.Nodes) {
		// Inferred again, a group that a what-if has emptied would be on one side only.
		inferred = nil
	}
	state.NodeGroups = slices.DeleteFunc(slices.Clone(base.NodeGroups), func(g nodegroups.Observation) bool { return slices.Contains(inferred, g.ID) })
	if len(inferred) > 0 {
		r.Infer = InferAlways
	}
	if _, err := r.completeGroups(content); err != nil {
		return nil, err
	}
	state.Readings, state.Usage = files.Realign(base.Readings, base.Autoscalers, state.Autoscalers), maps.Clone(base.Usage)
	metrics.Overlay(state, content.Metrics)
	addUsage(state, content.Metrics.Pods)
	sortFindings(state)
	return state, nil
}

// keepUnchanged puts back the base's own object wherever the change only repeats it, as most of a rendered chart does.
func keepUnchanged(state, base *cluster.State) {
	replaceObjects(state, func(kind *kinds.Kind, objects []metav1.Object) {
		old := kind.Of(base)
		for i, object := range objects {
			if at, found := slices.BinarySearchFunc(old, object, kinds.Compare); found && old[at] != object && sameSpec(old[at], object) {
				objects[i] = old[at]
			}
		}
	})
}

// replaceObjects gives the State new lists, after letting replace swap their elements.
func replaceObjects(state *cluster.State, replace func(*kinds.Kind, []metav1.Object)) {
	var binds []func(*cluster.State)
	for _, kind := range kinds.All() {
		objects := kind.Of(state)
		replace(kind, objects)
		binds = append(binds, kind.Bind(objects))
	}
	state.Autoscalers = nil
	for _, bind := range binds {
		bind(state)
	}
}

func sameSpec(a, b metav1.Object) bool {
	specOf := func(object metav1.Object) reflect.Value { return reflect.ValueOf(object).Elem().FieldByName("Spec") }
	return specOf(a).IsValid() && maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		equality.Semantic.DeepEqual(specOf(a).Interface(), specOf(b).Interface())
}

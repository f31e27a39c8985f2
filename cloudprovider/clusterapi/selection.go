package clusterapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tandem/tandem/cloudprovider/internal/declare"
)

// selection holds one filter for each --node-group-auto-discovery. An object is
// selected if it passes any of them, or if there are none.
type selection []filter

type filter struct {
	namespace, cluster string
	labels             labels.Set
}

func parseSelection(specs []string) (selection, error) {
	s := make(selection, len(specs))
	for i, spec := range specs {
		var err error
		if s[i], err = parseFilter(spec); err != nil {
			return nil, fmt.Errorf("--node-group-auto-discovery=%q: %w", spec, err)
		}
	}
	return s, nil
}

func parseFilter(spec string) (filter, error) {
	list, ok := strings.CutPrefix(spec, "clusterapi:")
	if !ok {
		return filter{}, errors.New("want clusterapi:namespace=NAME,clusterName=NAME,LABEL=VALUE")
	}
	pairs := labels.Set{}
	for _, item := range items(list) {
		key, value, ok := strings.Cut(item, "=")
		if !ok {
			return filter{}, fmt.Errorf("%q is not KEY=VALUE", item)
		}
		if pairs.Has(key) {
			return filter{}, fmt.Errorf("%q is given twice; repeat the flag to select either value", key)
		}
		if err := declare.CheckLabel(key, value); err != nil {
			return filter{}, err
		}
		pairs[key] = value
	}
	f := filter{namespace: pairs["namespace"], cluster: pairs["clusterName"], labels: pairs}
	delete(pairs, "namespace")
	delete(pairs, "clusterName")
	if f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0 {
		return filter{}, fmt.Errorf("%q is not a valid namespace", f.namespace)
	}
	return f, nil
}

// items splits a comma-separated list, and drops spaces and empty entries.
func items(list string) []string {
	var all []string
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}

func (s selection) selects(object *scalable, cluster string) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(f filter) bool {
		return (f.namespace == "" || f.namespace == object.Namespace) && (f.cluster == "" || f.cluster == cluster) &&
			f.labels.AsSelector().Matches(labels.Set(object.Labels))
	})
}

// namespaces are those to read, so that rights in them alone are enough.
func (s selection) namespaces() []string {
	named := map[string]bool{}
	for _, f := range s {
		named[f.namespace] = true
	}
	if len(s) == 0 || named[metav1.NamespaceAll] {
		return []string{metav1.NamespaceAll}
	}
	return slices.Sorted(maps.Keys(named))
}

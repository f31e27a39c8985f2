package clusterapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/internal/declare"
)

// apiGroup is Cluster API's group, which also prefixes its labels and annotations.
type apiGroup string

const (
	defaultAPIGroup apiGroup = "cluster.x-k8s.io"

	minSizeName = "cluster-api-autoscaler-node-group-min-size"
	maxSizeName = "cluster-api-autoscaler-node-group-max-size"
	optionsName = "autoscaling-options-"
	deleteName  = "delete-machine"
	pausedName  = "paused"
	clusterName = "cluster-name"
)

func (g apiGroup) key(name string) string {
	return string(g) + "/" + name
}

// bounds reads the size annotations. An object with neither, or with a maximum of 0, is not managed.
// One with only a maximum has a minimum of 0.
func (g apiGroup) bounds(annotations map[string]string) (least, most int, managed bool, err error) {
	var sizes [2]int
	for i, key := range []string{g.key(minSizeName), g.key(maxSizeName)} {
		text, set := annotations[key]
		if !set && i == 0 {
			continue
		}
		size, sizeErr := declare.ParseCount(text)
		if sizeErr != nil {
			err = cmp.Or(err, fmt.Errorf("annotation %s: %w", key, sizeErr))
		}
		sizes[i], managed = int(size), managed || set
	}
	if err == nil && sizes[0] > sizes[1] {
		err = errors.New("its min-size annotation is above its max-size")
	}
	if err != nil {
		return 0, 0, managed, err
	}
	return sizes[0], sizes[1], sizes[1] > 0, nil
}

func (g apiGroup) options(annotations map[string]string) (options cloudprovider.Options, notices []cloudprovider.Notice) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if name, ok := strings.CutPrefix(key, g.key(optionsName)); ok {
			if err := declare.SetOption(&options, name, annotations[key]); err != nil {
				notices = append(notices, invalidAnnotation(key, err))
			}
		}
	}
	return options, notices
}

func invalidAnnotation(key string, err error) cloudprovider.Notice {
	return cloudprovider.Notice{Code: "InvalidAnnotation", Message: fmt.Sprintf("ignored in annotation %s: %v", key, err)}
}

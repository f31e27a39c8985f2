package asg

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/internal/declare"
)

const (
	tagPrefix  = "k8s.io/cluster-autoscaler/node-template/"
	optionsTag = "autoscaling-options"
)

// Declaration is what a group says about its nodes, and how to scale them.
type Declaration struct {
	// Template is nil if the definition has no candidates.
	Template *cloudprovider.Template
	Options  cloudprovider.Options
	Notices  []cloudprovider.Notice
}

// tags returns the node-template tags without their prefix. A managed node
// group's beat those of its Auto Scaling group.
func (d Definition) tags() map[string]string {
	all := map[string]string{}
	maps.Copy(all, d.Group.Tags)
	if d.Managed != nil {
		maps.Copy(all, d.Managed.Tags)
	}
	tags := map[string]string{}
	for key, value := range all {
		if name, ok := strings.CutPrefix(key, tagPrefix); ok {
			tags[name] = value
		}
	}
	return tags
}

func (d *Declaration) applyTags(b declare.Builder, tags map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(tags)) {
		if err := d.applyTag(b, name, tags[name]); err != nil {
			d.Notices = append(d.Notices, cloudprovider.Notice{
				Code:    "InvalidTag",
				Message: fmt.Sprintf("tag %q is ignored: %v", tagPrefix+name, err),
			})
		}
	}
}

func (d *Declaration) applyTag(b declare.Builder, name, value string) error {
	const origin = "node-template tag"
	kind, key, _ := strings.Cut(name, "/")
	if err := declare.CheckKey(key); err != nil {
		return err
	}
	switch kind {
	case "label":
		err := declare.CheckLabel(key, value)
		if err == nil {
			b.Label(key, value, origin)
		}
		return err
	case "taint":
		taint, err := declare.ParseTaint(key, value)
		if err == nil {
			b.Taint(taint, origin)
		}
		return err
	case "resources":
		amount, err := declare.ParseAmount(value)
		if err == nil {
			b.Resource(corev1.ResourceName(key), amount, amount, origin)
		}
		return err
	case "attach-limit":
		limit, err := declare.ParseCount(value)
		if err == nil {
			b.AttachLimit(key, limit, origin)
		}
		return err
	case optionsTag:
		return declare.SetOption(&d.Options, key, value)
	default:
		return errors.New("want label, taint, resources, attach-limit or autoscaling-options after the prefix")
	}
}

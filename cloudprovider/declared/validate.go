package declared

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// largestSize keeps a slip of the finger from being planned node by node.
	largestSize = 1_000_000
	// largestAmount leaves room to count in thousandths in an int64.
	largestAmount = 1 << 53
)

// Validate returns everything that is wrong with the group, or nil.
func (g *NodeGroup) Validate() error {
	var errs field.ErrorList
	if g.Name == "" {
		errs = append(errs, field.Required(field.NewPath("metadata", "name"), ""))
	}
	errs = append(errs, g.Spec.validate(field.NewPath("spec"))...)
	if target := g.Status.TargetSize; target != nil {
		errs = append(errs, validateSize(*target, field.NewPath("status", "targetSize"))...)
	}
	return errs.ToAggregate()
}

func (s *Spec) validate(path *field.Path) field.ErrorList {
	errs := validateSize(s.MinSize, path.Child("minSize"))
	errs = append(errs, validateSize(s.MaxSize, path.Child("maxSize"))...)
	if len(errs) == 0 && s.MinSize > s.MaxSize {
		errs = append(errs, field.Invalid(path.Child("minSize"), s.MinSize, fmt.Sprintf("must not exceed maxSize (%d)", s.MaxSize)))
	}
	if price := s.HourlyPrice; price != nil && (*price < 0 || *price > largestAmount || math.IsNaN(*price)) {
		errs = append(errs, field.Invalid(path.Child("hourlyPrice"), *price, "must be a finite price, zero or more"))
	}
	if s.BootTime != nil && s.BootTime.Duration < 0 {
		errs = append(errs, field.Invalid(path.Child("bootTime"), s.BootTime.Duration.String(), "must not be negative"))
	}
	errs = append(errs, metavalidation.ValidateLabelSelector(s.NodeSelector, metavalidation.LabelSelectorValidationOptions{}, path.Child("nodeSelector"))...)
	if s.Template != nil {
		errs = append(errs, s.Template.validate(path.Child("template"))...)
	}
	return errs
}

func validateSize(size int, path *field.Path) field.ErrorList {
	if size < 0 || size > largestSize {
		return field.ErrorList{field.Invalid(path, size, fmt.Sprintf("must be between 0 and %d", largestSize))}
	}
	return nil
}

func (t *NodeTemplate) validate(path *field.Path) field.ErrorList {
	errs := metavalidation.ValidateLabels(t.Labels, path.Child("labels"))
	for i, taint := range t.Taints {
		errs = append(errs, validateTaint(taint, path.Child("taints").Index(i))...)
	}
	for _, name := range slices.Sorted(maps.Keys(t.Allocatable)) {
		at, amount := path.Child("allocatable").Key(string(name)), t.Allocatable[name]
		if !isNodeResource(name) {
			errs = append(errs, field.Invalid(at, string(name), "must be cpu, memory, pods, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME"))
		}
		if size := amount.AsApproximateFloat64(); size < 0 || size > largestAmount {
			errs = append(errs, field.Invalid(at, amount.String(), "must be between 0 and 8Pi"))
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(t.AttachLimits)) {
		if limit := t.AttachLimits[driver]; limit < 0 {
			errs = append(errs, field.Invalid(path.Child("attachLimits").Key(driver), limit, "must not be negative"))
		}
	}
	return errs
}

func validateTaint(taint corev1.Taint, path *field.Path) field.ErrorList {
	errs := metavalidation.ValidateLabelName(taint.Key, path.Child("key"))
	for _, problem := range validation.IsValidLabelValue(taint.Value) {
		errs = append(errs, field.Invalid(path.Child("value"), taint.Value, problem))
	}
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	if !slices.Contains(effects, taint.Effect) {
		errs = append(errs, field.NotSupported(path.Child("effect"), taint.Effect, effects))
	}
	return errs
}

// isNodeResource tells a resource from a misspelling such as "cpus".
func isNodeResource(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage:
		return true
	}
	text := string(name)
	return len(validation.IsQualifiedName(text)) == 0 && (strings.Contains(text, "/") ||
		strings.HasPrefix(text, corev1.ResourceHugePagesPrefix) || strings.HasPrefix(text, corev1.ResourceAttachableVolumesPrefix))
}

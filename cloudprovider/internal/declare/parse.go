package declare

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tandem/tandem/internal/words"
)

// maxAmount keeps every quantity's value in thousandths within an int64.
const maxAmount = 1 << 53

// CheckKey reports whether key can name a label, a taint, a resource or a driver.
func CheckKey(key string) error {
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid name: %s", key, problems[0])
	}
	return nil
}

// CheckLabel reports whether a node could carry the label.
func CheckLabel(key, value string) error {
	if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
		return fmt.Errorf("%q is not a valid value: %s", value, problems[0])
	}
	return CheckKey(key)
}

// ParseTaint reads a taint from its key and "VALUE:EFFECT". The value may be empty.
func ParseTaint(key, text string) (corev1.Taint, error) {
	value, effect, _ := strings.Cut(text, ":")
	switch effect := corev1.TaintEffect(effect); effect {
	case corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute:
		return corev1.Taint{Key: key, Value: value, Effect: effect}, CheckLabel(key, value)
	default:
		return corev1.Taint{}, fmt.Errorf("%q does not end in :NoSchedule, :PreferNoSchedule or :NoExecute", text)
	}
}

// ParseAmount reads a quantity that a node could have.
func ParseAmount(text string) (resource.Quantity, error) {
	if amount, err := words.ParseQuantity(text); err == nil && amount.Sign() >= 0 && amount.CmpInt64(maxAmount) <= 0 {
		return amount, nil
	}
	return resource.Quantity{}, fmt.Errorf("%q is not a quantity from 0 to 8Pi", text)
}

// ParseCount reads a whole number that is not negative.
func ParseCount(text string) (int32, error) {
	count, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || count < 0 {
		return 0, fmt.Errorf("%q is not a whole number from 0 to 2147483647", text)
	}
	return int32(count), nil
}

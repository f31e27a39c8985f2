package words

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// hugeExponent marks quantities that would take the parser minutes to expand.
var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d{2,}$`)

const longestQuantity = 64

// ParseQuantity is resource.ParseQuantity for text that may be anything.
func ParseQuantity(text string) (resource.Quantity, error) {
	text = strings.TrimSpace(text)
	if len(text) > longestQuantity || strings.ContainsAny(text, "eE") && hugeExponent.MatchString(text) {
		return resource.Quantity{}, fmt.Errorf("the quantity %.40q is out of range", text)
	}
	quantity, err := resource.ParseQuantity(text)
	// The parser takes a bare suffix, such as "Gi", for zero.
	if err != nil || !strings.ContainsAny(text, "0123456789") {
		return resource.Quantity{}, fmt.Errorf("%q is not a quantity, such as 500m or 2Gi", text)
	}
	return quantity, nil
}

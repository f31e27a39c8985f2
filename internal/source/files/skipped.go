package files

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/source/kinds"
)

// skip notes an object that is not planned, and warns if its kind cannot exist.
func (d *decoder) skip(source kinds.Document, from origin) item {
	skipped := item{skipped: &plan.SkippedKind{APIVersion: source.APIVersion, Kind: source.Kind, Count: 1}}
	group := schema.FromAPIVersionAndKind(source.APIVersion, source.Kind).Group
	builtIn := source.APIVersion != "" && scheme.Scheme.IsGroupRegistered(group)
	if builtIn && slices.ContainsFunc(scheme.Scheme.PrioritizedVersionsForGroup(group), func(version schema.GroupVersion) bool {
		return scheme.Scheme.Recognizes(version.WithKind(source.Kind))
	}) {
		return skipped
	}
	// Only some of a custom group's kinds are known, so there only a near miss tells.
	meant := d.nearMiss(source.Kind, group, builtIn)
	if !builtIn && meant == nil {
		return skipped
	}
	skipped.unknown = &plan.Finding{
		Code: plan.UnknownKind, Severity: plan.SeverityWarning, Object: place(source, from, source.Line),
		Message: fmt.Sprintf("%s has no kind %s, so the object is not planned", cmp.Or(source.APIVersion, "Kubernetes"), kinds.Printable(source.Kind)),
		Remedy:  "correct its kind or apiVersion, unless it is from another release of Kubernetes",
	}
	if meant != nil {
		skipped.unknown.Remedy = fmt.Sprintf("did you mean %s, of %s?", meant.Name, meant.Versions[0])
	}
	return skipped
}

// nearMiss returns the kind that is read and is within two typing errors of the name, or nil.
func (d *decoder) nearMiss(name, group string, builtIn bool) *kinds.Kind {
	var nearest *kinds.Kind
	least := min(3, 1+len(name)/3)
	for _, kind := range d.all {
		if !builtIn && isForeign(group, kind.Versions[0]) {
			continue
		}
		if distance := editDistance([]rune(strings.ToLower(name)), []rune(strings.ToLower(kind.Name))); distance < least {
			nearest, least = kind, distance
		}
	}
	return nearest
}

func editDistance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0]++
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// countSkipped adds to a sorted list.
func countSkipped(list []plan.SkippedKind, more ...plan.SkippedKind) []plan.SkippedKind {
	for _, skipped := range more {
		at, found := slices.BinarySearchFunc(list, skipped, func(a, b plan.SkippedKind) int {
			return cmp.Or(strings.Compare(a.APIVersion, b.APIVersion), strings.Compare(a.Kind, b.Kind))
		})
		if found {
			list[at].Count += skipped.Count
		} else {
			list = slices.Insert(list, at, skipped)
		}
	}
	return list
}

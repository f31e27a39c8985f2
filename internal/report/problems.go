package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func unplacedSection(unplaced []plan.Unplaced, exact bool) section {
	s := section{Title: "Pods that cannot be placed"}
	reasons := func(u plan.Unplaced) []plan.Reason { return u.Reasons }
	for _, pods := range groupByReasons(unplaced, reasons, exact) {
		head := unplacedNames(pods)
		if !sameReasons(pods, reasons) {
			head += "; for example " + pods[0].Pod
		}
		s.Entries = append(s.Entries, entry{
			Badge: words.Count(len(pods), "pod"), Tone: toneBad, Head: head, Details: reasonDetails(pods[0].Reasons),
		})
	}
	return s
}

func unplacedNames(pods []plan.Unplaced) string {
	names := pods[0].Pod
	if len(pods) > 1 {
		family := func(u plan.Unplaced) podFamily { return familyOf(u.Pod, u.Owner) }
		names = some(each(largestFirst(groupBy(pods, family)), func(kin []plan.Unplaced) string {
			return family(kin[0]).name(kin[0].Pod, len(kin))
		}))
	}
	origins := each(pods, func(u plan.Unplaced) plan.Origin { return u.Origin })
	if slices.Contains(origins, plan.OriginScheduled) || slices.Contains(origins, plan.OriginPredicted) || slices.Contains(origins, plan.OriginForecast) {
		names += ", " + originCounts(origins)
	}
	return names
}

func findingsSection(findings []plan.Finding, exact bool) section {
	s := section{Title: "Findings"}
	findings = slices.Clone(findings)
	slices.SortStableFunc(findings, func(a, b plan.Finding) int { return cmp.Compare(rank(a.Severity), rank(b.Severity)) })
	for _, ofCode := range groupBy(findings, func(f plan.Finding) [2]string { return [2]string{string(f.Severity), string(f.Code)} }) {
		same := groupBy(ofCode, func(f plan.Finding) [2]string { return [2]string{f.Message, f.Remedy} })
		if len(same) > namesShown && !exact {
			e := findingEntry(ofCode)
			e.Details[0].Label = "for example " + ofCode[0].Object
			s.Entries = append(s.Entries, e)
			continue
		}
		s.Entries = append(s.Entries, each(same, findingEntry)...)
	}
	return s
}

func findingEntry(alike []plan.Finding) entry {
	first := alike[0]
	e := entry{
		Badge:   string(first.Severity),
		Head:    string(first.Code),
		Details: []detail{{Text: first.Message, Remedy: first.Remedy}},
	}
	if objects := some(distinct(each(alike, func(f plan.Finding) string { return f.Object }))); objects != "" {
		e.Head = fmt.Sprintf("%s: %s", first.Code, objects)
	}
	if first.Severity == plan.SeverityWarning {
		e.Tone = toneWarn
	}
	return e
}

func rank(severity plan.Severity) int {
	if severity == plan.SeverityWarning {
		return 0
	}
	return 1
}

// troubles words what is wrong, for the end of an answer, and gives the answer's tone.
func troubles(unplaced []plan.Unplaced, findings []plan.Finding, otherwise tone) ([]string, tone) {
	var clauses []string
	if len(unplaced) > 0 {
		clauses, otherwise = append(clauses, words.Count(len(unplaced), "pod")+" cannot be placed"), toneBad
	}
	if warnings := plan.Warnings(findings); warnings > 0 {
		clauses = append(clauses, words.Count(warnings, "warning"))
		if otherwise == toneGood {
			otherwise = toneWarn
		}
	}
	return clauses, otherwise
}

func hasFinding(findings []plan.Finding, code plan.FindingCode) bool {
	return slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Code == code })
}

func skippedSection(skipped []plan.SkippedKind, exact bool) section {
	const mostShown = 30
	s := section{Title: "Kinds in the input that are not planned"}
	names := each(skipped, func(k plan.SkippedKind) string {
		return words.Whole(k.Count) + " " + k.Kind + " (" + cmp.Or(k.APIVersion, "no apiVersion") + ")"
	})
	if rest := len(names) - mostShown; rest > 1 && !exact {
		names = append(names[:mostShown], words.Count(rest, "more kind"))
	}
	if len(names) > 0 {
		s.Notes = []string{list(names) + "."}
	}
	return s
}

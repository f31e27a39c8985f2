package report

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/plan"
)

const hostile = "<script>x</script>\x1b[2J\u009b31m\u202eevil\U000e0041\r\n# [a](b) | `c` \"'"

// filled returns a report with one item in every list and text in every string, so
// that a field added later is tested too.
func filled[T any](text string) *T {
	report := new(T)
	fill(reflect.ValueOf(report).Elem(), text)
	return report
}

func fill(v reflect.Value, text string) {
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.CanInt():
		v.SetInt(2)
	case v.CanFloat():
		v.SetFloat(0.5)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Tag.Get("json") != "-" {
				fill(v.Field(i), text)
			}
		}
	}
}

func everyReport(t *testing.T, text string, format Format) string {
	options := Options{Format: format}
	return render(t, filled[plan.Plan](text), options) + render(t, filled[plan.CapacityReport](text), options) +
		render(t, filled[plan.SavingsReport](text), options) + render(t, filled[plan.DiffReport](text), options) +
		render(t, filled[plan.ReplayReport](text), options) + render(t, filled[plan.Explanation](text), options)
}

func TestInputStaysTextInEveryFormat(t *testing.T) {
	markupOf := map[Format][]string{Markdown: {"<script>", "[a](b)", " `c`"}, HTML: {"<script>", `"'`}}
	for _, format := range Formats() {
		out := everyReport(t, hostile, format)
		if !strings.Contains(out, "evil") {
			t.Errorf("%s lost the text", format)
		}
		for _, raw := range append(markupOf[format], "\x1b", "\u009b", "\u202e", "\U000e0041", "\r", "\n# [a]") {
			if at := strings.Index(out, raw); at >= 0 {
				t.Errorf("%s lets %q through: %q", format, raw, out[max(0, at-40):at+len(raw)])
			}
		}
	}
}

func FuzzNoFormatLetsUnsafeTextThrough(f *testing.F) {
	f.Add(hostile)
	f.Add("\xff\ufeff\u2028")
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range Formats() {
			out := render(t, filled[plan.Plan](text), Options{Format: format, Width: 80})
			if !utf8.ValidString(out) || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && isUnsafe(r) }) {
				t.Errorf("%s gives %q", format, out)
			}
		}
	})
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain 節点 é":           "plain 節点 é",
		"a\x1b[0m\tb\n":        `a\x1b[0m\tb\n`,
		"\u202egnp.exe":        `\u202egnp.exe`,
		"bad \xff byte":        `bad \xff byte`,
		"می\u200cخواهم \ufffd": "می\u200cخواهم \ufffd",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestMarkdownMentionsAndLinksNobody(t *testing.T) {
	for text, want := range map[string]string{
		"ask @octocat about #12.":    "ask `@octocat` about `#12`.",
		"see https://example.com/a.": "see `https://example.com/a`.",
		"www.example.com :tada:":     "`www.example.com` `:tada:`",
		"a|b *c* $1 $2":              `a\|b \*c\* \$1 \$2`,
		"- item":                     `\- item`,
		"1. item":                    `1\. item`,
		"1.5 cpu at 12:00:00":        "1.5 cpu at 12:00:00",
	} {
		if got := markdownText(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestJSONAndYAMLReadBackAsTheReport(t *testing.T) {
	for _, text := range []string{hostile, "no", "y", "123", "1e3", "null", "1:30", "2026-03-06", " padded ", "a: b", strings.Repeat("long \u200b words ", 30)} {
		want := filled[plan.Plan](text)
		for _, format := range []Format{JSON, YAML} {
			data := []byte(render(t, want, Options{Format: format}))
			var err error
			if format == YAML {
				if data, err = yaml.YAMLToJSON(data); err != nil {
					t.Fatalf("%q: %v", text, err)
				}
			}
			got := &plan.Plan{}
			if err := json.Unmarshal(data, got); err != nil {
				t.Fatalf("%s with %q: %v", format, text, err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s with %q:\n%s", format, text, diff)
			}
		}
	}
}

func TestEmptyListsArePresent(t *testing.T) {
	p := &plan.Plan{Unplaced: []plan.Unplaced{{}}, Placements: []plan.Placement{{}}}
	for format, wanted := range map[Format][]string{JSON: {`"scaleUps": []`, `"reasons": []`}, YAML: {"scaleUps: []", "reasons: []"}} {
		out := render(t, p, Options{Format: format})
		for _, want := range wanted {
			if !strings.Contains(out, want) {
				t.Errorf("%s lacks %s", format, want)
			}
		}
		if strings.Contains(out, "null") || strings.Contains(out, "arriving") {
			t.Errorf("%s has a null, or an optional field that is unset:\n%s", format, out)
		}
	}
}

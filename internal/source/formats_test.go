package source_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/source"
)

func TestEveryWayOfSavingAnObjectGivesTheSameState(t *testing.T) {
	encode := func(e encoding.Encoding, text string) string {
		encoded, err := e.NewEncoder().String(text)
		must(t, err)
		return encoded
	}
	converted, err := yaml.YAMLToJSON([]byte(web))
	must(t, err)
	json, crlf := string(converted), strings.ReplaceAll(web, "\n", "\r\n")
	untyped := strings.Replace(json, `"apiVersion":"apps/v1","kind":"Deployment",`, "", 1)
	want := load(t, stdin(web))
	for name, text := range map[string]string{
		"BOM":                    "\uFEFF" + web,
		"joined files with BOMs": "\uFEFF# first\n\uFEFF---\n" + web,
		"CRLF":                   crlf,
		"PowerShell":             encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), crlf),
		"Windows-1252":           encode(charmap.Windows1252, "# café\n"+webWith("  name: web", "  name: web\n  annotations: {owner: Zoë}")),
		"empty documents":        "%YAML 1.2\n---\n# Source: chart\n---\n\n--- # note\n" + web + "...\n---\nnull\n---",
		"number as quantity":     webWith("500m", "0.5"),
		"number without a zero":  webWith("500m", ".5"),
		"quoted count":           webWith("replicas: 3", `replicas: "3"`),
		"anchors":                webWith("matchLabels: {app: web}", "matchLabels: &l {app: web}", "labels: {app: web}", "labels: {<<: [*l]}"),
		"a label given twice":    webWith("labels: {app: web}", "labels: {app: web, app: web}"),
		"a newer field":          webWith("  replicas: 3", "  replicas: 3\n  future: {a: [1]}"),
		"beta with no selector":  webWith("apps/v1", "extensions/v1beta1", "  selector:\n    matchLabels: {app: web}\n", ""),
		"JSON":                   json,
		"concatenated JSON":      json + json + "\n" + json,
		"JSON between markers":   json + "\n---\n" + json,
		"JSON array":             "[" + json + "]",
		"List":                   `{"apiVersion":"v1","items":[{"items":[` + json + `],"kind":"List"}],"kind":"List"}`,
		"typed list":             `{"apiVersion":"apps/v1","kind":"DeploymentList","items":[` + untyped + `]}`,
		"other kinds": web + "---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {a: 1, a: 2}}\n" +
			"---\n{apiVersion: serving.knative.dev/v1, kind: Service, spec: 1}\n---\n{apiVersion: eks.aws.upbound.io/v1, kind: NodeGroup}",
	} {
		t.Run(name, func(t *testing.T) {
			got := load(t, stdin(text))
			got.Skipped = nil
			equal(t, "state", want, got)
		})
	}
}

func TestUnquotedScalarsKeepTheirSpelling(t *testing.T) {
	state := load(t, stdin(node("n", "version: 1.10, id: 007, spot: true, zone: no"), pod("p", "hostNetwork: yes"),
		"{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: v}, spec: {targetRef: {}, updatePolicy: {updateMode: Off}}}"))
	for key, want := range map[string]string{"version": "1.10", "id": "007", "spot": "true", "zone": "no"} {
		equal(t, key, want, state.Nodes[0].Labels[key])
	}
	equal(t, "hostNetwork", true, state.Pods[0].Spec.HostNetwork)
	equal(t, "updateMode", "Off", string(*state.VerticalPodAutoscalers[0].Spec.UpdatePolicy.UpdateMode))
}

// longList is long enough to be parsed in pieces. Pod i starts at line 3+4*i.
func longList(pods int, spec func(i int) string) string {
	var list strings.Builder
	list.WriteString("apiVersion: v1\nitems:\n")
	for i := range pods {
		fmt.Fprintf(&list, "- apiVersion: v1\n  kind: Pod\n  metadata: {name: p%04d}\n  spec: %s\n", i, spec(i))
	}
	return list.String() + "kind: List\nmetadata: {}\n"
}

func TestALongListIsReadWhole(t *testing.T) {
	const spec = "{containers: [{name: app}]}"
	plain := load(t, stdin(longList(2000, func(int) string { return spec })))
	equal(t, "pods", 2000, len(plain.Pods))
	aliased := load(t, stdin(longList(2000, func(i int) string { return []string{"&spec " + spec, "*spec"}[min(i, 1)] })))
	equal(t, "pods that use the first one's anchor", plain.Pods[1999], aliased.Pods[1999])

	_, err := source.Load(t.Context(), stdin(longList(2000, func(i int) string {
		if i >= 1500 {
			return "{containers: 7}"
		}
		return spec
	})))
	failsWith(t, err, "line 6006: Pod p1500: spec.containers: must be a list")
}

func TestBadInputNamesLineObjectAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	const at = "Deployment shop/web: "
	twoHuge := webWith("500m", "8Pi") + "      - {name: more, resources: {requests: {cpu: 8Pi}}}\n"
	for text, want := range map[string]string{
		webWith("500m", "half"):                                       "line 18: " + at + `spec.template.spec.containers[0].resources.requests.cpu: "half" is not a quantity`,
		webWith("500m", "Gi"):                                         `"Gi" is not a quantity`,
		webWith("500m", "-1"):                                         "line 18: " + at + `spec.template.spec.containers[0].resources.requests[cpu]: Invalid value: "-1": must not be negative`,
		webWith("500m", "100Ei"):                                      "beyond the limit of 8Pi",
		webWith("500m", `"1e-2000000000"`):                            "out of range",
		twoHuge:                                                       `containers[*].resources.requests[cpu]: Invalid value: "16Pi"`,
		webWith("cpu:", "cpus:"):                                      `"cpus": a resource must be`,
		webWith("replicas: 3", "replicas: three"):                     "line 7: " + at + `spec.replicas: "three" is not a whole number`,
		webWith("replicas: 3", "replicas: 3.000"):                     "is not a whole number",
		webWith("replicas: 3", "replicas: -3"):                        "line 7: " + at + "spec.replicas",
		webWith("replicas: 3", "replicas: 2000000000"):                "beyond the limit of 1000000 replicas",
		webWith("replicas: 3", "replicas: 9999999999"):                "out of range",
		web + "  replicas: 4\n":                                       "line 19: " + at + "spec.replicas is given twice",
		web + webWith("apps/v1", "v1"):                                `is a "---" line missing`,
		webWith("matchLabels: {app: web}", "matchLabels: {app: api}"): "does not match the template's labels",
		webWith("matchLabels: {app: web}", "matchExpressions: [{key: a, operator: Is}]"): "line 8: " + at + "spec.selector",
		webWith("apps/v1", "v1"):                                      "it should be apps/v1",
		webWith("apiVersion: apps/v1\n", ""):                          "has no apiVersion",
		webWith("Deployment", "deployment"):                           "the kind is spelt Deployment",
		webWith("kind: Deployment\n", ""):                             "line 1: shop/web: the object has no kind",
		webWith("  name: web\n", ""):                                  "metadata.name: Required",
		webWith("  replicas", "\u00a0 replicas"):                      "not no-break spaces",
		web + "\u00a0 paused: true\n":                                 "line 19: invalid YAML: the line is indented with no-break spaces",
		webWith("3", "{{ .Values.replicas }}"):                        "render it first",
		"# one\n---\n" + webWith("  replicas", "\treplicas"):          "line 9: invalid YAML",
		nodeGroup("g", "maxSize: 1, maxsize: 2"):                      "NodeGroup g: spec.maxsize: unknown field",
		nodeGroup("g", "minSize: 0"):                                  "spec.maxSize: Required",
		nodeGroup("g", "maxSize: 1, bootTime: 120"):                   `"120" is not a duration`,
		nodeGroup("g", `maxSize: 1, hourlyPrice: "0,19"`):             `"0,19" is not a number`,
		nodeGroup("g", "maxSize: 1"):                                  "NodeGroup g: it needs a spec.template",
		"{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroups}": "unknown kind",
		"{apiVersion: tandem.autoscaling/v1alpha1, kind: WorkloadAutoscaler, metadata: {name: w}, spec: {max: 1}}": "spec.max: unknown field",
		"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: w}}":                         "spec.maxReplicas",
		pod("p", "tolerations: [{operator: exists}]"):                                                              "spec.tolerations[0].operator",
		pod(`"\e[2J"`, "priority: high"):                                                                           `Pod "\x1b[2J"`,
		"{\"kind\":\"List\",\n\"items\":[{\"kind\":\"Pod\",\n\"spec\":":                                            "line 3: the JSON ends in the middle",
		"{\"kind\":\"Pod\",\n\"a\":1 \"b\":2}":                                                                     "line 2: invalid JSON",
		"{kind: List, items: 3}":                                                                                   "not a list",
		"Unable to connect to the server":                                                                          "expected a Kubernetes object",
		"# nothing\n":                                                                                              "the input is empty",
		"\x00\x01\x02\x03":                                                                                         "save it as UTF-8",
		"\x1f\x8b\x08\x00":                                                                                         "save it as UTF-8",
		"k\x00i\x00n\x00d\x00":                                                                                     "save it as UTF-8",
		webWith("name: web", "name: caf\xe9"):                                                                      "its name or a label cannot be read as text; save it as UTF-8",
		web + "\xa0 paused: true\n":                                                                                "save it as UTF-8",
		webWith("replicas: 3", "replicas: 3\xa0000"):                                                               "save it as UTF-8",
		bomb:                                   "aliases expand beyond the limit",
		"&a [*a]":                              "an alias that contains itself",
		"&a {<<: *a}":                          "an alias that contains itself",
		`{"a":` + strings.Repeat("[", 100_000): "exceeded max depth",
	} {
		_, err := source.Load(t.Context(), stdin(text))
		failsWith(t, err, "standard input: ", want)
	}
}

func TestFoldersAreReadInOrderAndLaterObjectsWin(t *testing.T) {
	folder := writeFiles(t, map[string]string{
		"a.yaml": web, "b/c.YML": webWith("replicas: 3", "replicas: 9"), "empty.yaml": "",
		"README.md": "not: [yaml", ".github/ci.yaml": "on: push",
	})
	must(t, os.Symlink(folder, filepath.Join(folder, "b", "loop")))
	var last source.Progress
	state := load(t, source.Request{Paths: []string{folder}, Progress: func(p source.Progress) { last = p }})
	equal(t, "replicas", 9, *state.Deployments[0].Spec.Replicas)
	equal(t, "progress", [2]int64{2 * int64(len(web)), 2 * int64(len(web))}, [2]int64{last.Done, last.Total})
	state = load(t, source.Request{Paths: []string{folder, filepath.Join(folder, "a.yaml")}})
	equal(t, "replicas", 3, *state.Deployments[0].Spec.Replicas)
}

func TestUnreadablePathsAreNamed(t *testing.T) {
	folder := writeFiles(t, map[string]string{"huge.json": "", "notes/a.txt": ""})
	must(t, os.Truncate(filepath.Join(folder, "huge.json"), 5<<30))
	for name, want := range map[string]string{"huge.json": "limit of 4 GiB", "notes": "holds no .yaml", "absent.yaml": "no such file"} {
		_, err := source.Load(t.Context(), source.Request{Paths: []string{filepath.Join(folder, name)}})
		failsWith(t, err, name+": ", want)
	}
}

package promises

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/parser"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/golden"
)

const (
	schemas         = "../../../docs/schemas/"
	durationPattern = `^-?([0-9]+(\.[0-9]+)?(ns|µs|ms|s|m|h))+$`
)

func TestReportSchemasAreTheTypes(t *testing.T) {
	comments := planComments(t)
	for name, report := range reports() {
		schema, err := jsonschema.ForType(report, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[time.Time]():     {Type: "string", Format: "date-time"},
			reflect.TypeFor[plan.Duration](): {Type: "string", Pattern: durationPattern},
		}})
		if err != nil {
			t.Fatal(err)
		}
		refine(schema, report, comments)
		schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", report.Name()
		schema.Properties["apiVersion"].Const = new(any(plan.APIVersion))
		schema.Properties["kind"].Const = new(any(report.Name()))
		text, err := json.MarshalIndent(schema, "", "  ")
		if err != nil {
			t.Fatal(err)
		}
		golden.Check(t, schemas+name+".json", string(text)+"\n")
	}
}

// refine adds descriptions, rules out null, and leaves objects open to the fields of later versions.
func refine(schema *jsonschema.Schema, t reflect.Type, comments map[string]string) {
	if len(schema.Types) > 0 {
		schema.Type, schema.Types = schema.Types[len(schema.Types)-1], nil
	}
	schema.Minimum, schema.Maximum = nil, nil
	switch {
	case t.Kind() == reflect.Pointer:
		refine(schema, t.Elem(), comments)
	case t.Kind() == reflect.Slice:
		refine(schema.Items, t.Elem(), comments)
	case len(schema.Properties) > 0:
		schema.AdditionalProperties, schema.Description = nil, comments[t.Name()]
		for field := range t.Fields() {
			if property := schema.Properties[jsonName(field)]; property != nil {
				refine(property, field.Type, comments)
				if comment := comments[t.Name()+"."+field.Name]; comment != "" {
					property.Description = comment
				}
			}
		}
	}
}

// planComments gives the doc comments of the reports' types by TYPE, and of their fields by TYPE.FIELD.
func planComments(t *testing.T) map[string]string {
	comments := map[string]string{}
	oneLine := func(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }
	for _, file := range sources(t, "internal/plan", parser.ParseComments)["internal/plan"] {
		var declaration *ast.GenDecl
		var typeName string
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.GenDecl:
				declaration = node
			case *ast.TypeSpec:
				typeName = node.Name.Name
				comments[typeName] = oneLine(declaration.Doc)
			case *ast.Field:
				if node.Doc != nil && len(node.Names) > 0 {
					comments[typeName+"."+node.Names[0].Name] = oneLine(node.Doc)
				}
			}
		}
	}
	return comments
}

func TestTheNodeGroupSchemaHasEveryField(t *testing.T) {
	text, err := os.ReadFile(schemas + "node-group.json")
	if err != nil {
		t.Fatal(err)
	}
	schema := &jsonschema.Schema{}
	if err := json.Unmarshal(text, schema); err != nil {
		t.Fatal(err)
	}
	want, got := fieldsOf("", reflect.TypeFor[declared.NodeGroup]()), propertiesOf("", schema)
	got = slices.DeleteFunc(got, func(path string) bool { return path == ".metadata.name" })
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("-type +schema:\n%s", diff)
	}
}

func propertiesOf(prefix string, schema *jsonschema.Schema) []string {
	if schema.Items != nil {
		return propertiesOf(prefix+"[]", schema.Items)
	}
	var paths []string
	for name, property := range schema.Properties {
		paths = append(append(paths, prefix+"."+name), propertiesOf(prefix+"."+name, property)...)
	}
	return paths
}

func TestTheNodeGroupSchemaAgreesWithValidation(t *testing.T) {
	schema, err := validator.NewCompiler().Compile(schemas + "node-group.json")
	if err != nil {
		t.Fatal(err)
	}
	for spec, valid := range map[string]bool{
		`{maxSize: 0}`: true,
		`{minSize: 1, maxSize: 20, hourlyPrice: 0.192, bootTime: 1m30s, nodeSelector: {matchLabels: {pool: a}}}`:                      true,
		`{maxSize: 1, nodeSelector: {matchExpressions: [{key: pool, operator: In, values: [a]}]}}`:                                    true,
		`{maxSize: 1, template: {allocatable: {cpu: 3.5, memory: 14Gi, pods: "58", nvidia.com/gpu: 1, hugepages-2Mi: 1e3}}}`:          true,
		`{maxSize: 1, template: {labels: {a: b}, taints: [{key: a, value: b, effect: NoSchedule}], attachLimits: {ebs.csi.aws: 25}}}`: true,
		`{maxSize: -1}`:                                                 false,
		`{maxSize: 2000000}`:                                            false,
		`{maxSize: 1, maxSzie: 2}`:                                      false,
		`{maxSize: 1, hourlyPrice: -1}`:                                 false,
		`{maxSize: 1, bootTime: soon}`:                                  false,
		`{maxSize: 1, template: {allocatable: {cpus: 4}}}`:              false,
		`{maxSize: 1, template: {allocatable: {memory: 14GB}}}`:         false,
		`{maxSize: 1, template: {taints: [{key: a, effect: NoEntry}]}}`: false,
		`{maxSize: 1, template: {attachLimits: {ebs.csi.aws: -1}}}`:     false,
	} {
		text, err := yaml.YAMLToJSON([]byte("{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: a}, spec: " + spec + "}"))
		if err != nil {
			t.Fatal(err)
		}
		group := &declared.NodeGroup{}
		if accepted := yaml.UnmarshalStrict(text, group) == nil && group.Validate() == nil; accepted != valid {
			t.Errorf("%s: Tandem accepts it: %t", spec, accepted)
		}
		object, err := validator.UnmarshalJSON(bytes.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(object); (err == nil) != valid {
			t.Errorf("%s: the schema says %v", spec, err)
		}
	}
}

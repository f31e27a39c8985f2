package hpa_test

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/hpa"
)

func loadYAML[T any](t *testing.T, path string, unmarshal func([]byte, any, ...yaml.JSONOpt) error) *T {
	t.Helper()
	var value T
	data, err := os.ReadFile(path)
	if err == nil {
		err = unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &value
}

const storedAutoscaler = "testdata/workloadautoscaler-v1alpha1.yaml"

func TestStoredFormatSurvivesLoadingCopyingAndSaving(t *testing.T) {
	a := loadYAML[hpa.Autoscaler](t, storedAutoscaler, yaml.UnmarshalStrict)
	a.Default()
	if err := a.Validate(); err != nil {
		t.Fatal(err)
	}
	var saved map[string]any
	data, err := json.Marshal(a.DeepCopy())
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(*loadYAML[map[string]any](t, storedAutoscaler, yaml.Unmarshal), saved); diff != "" {
		t.Error(diff)
	}
}

func TestDeepCopySharesNothing(t *testing.T) {
	a := loadYAML[hpa.Autoscaler](t, storedAutoscaler, yaml.UnmarshalStrict)
	var walk func(path string, x, y reflect.Value)
	walk = func(path string, x, y reflect.Value) {
		kind := x.Kind()
		if (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && !x.IsNil() && x.Pointer() == y.Pointer() {
			t.Errorf("%s is shared", path)
		}
		switch kind {
		case reflect.Pointer:
			walk(path, x.Elem(), y.Elem())
		case reflect.Slice:
			for i := range x.Len() {
				walk(path, x.Index(i), y.Index(i))
			}
		case reflect.Struct:
			for i := range x.NumField() {
				if field := x.Type().Field(i); field.IsExported() {
					walk(path+"."+field.Name, x.Field(i), y.Field(i))
				}
			}
		}
	}
	walk("", reflect.ValueOf(a), reflect.ValueOf(a.DeepCopy()))
}

type openAPISchema struct {
	Properties map[string]openAPISchema `json:"properties"`
	Items      *openAPISchema           `json:"items"`
}

func (s openAPISchema) fields(prefix string) (paths []string) {
	if s.Items != nil {
		return s.Items.fields(prefix)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		paths = append(append(paths, prefix+name), s.Properties[name].fields(prefix+name+".")...)
	}
	return paths
}

func schemaOfType(t reflect.Type) openAPISchema {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	s := openAPISchema{Properties: map[string]openAPISchema{}}
	if t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			s.Properties[name] = schemaOfType(field.Type)
		}
	}
	return s
}

func TestCRDAndTypesHaveTheSameFieldsAndAllOfTheNativeOnes(t *testing.T) {
	type crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema openAPISchema }
			}
		}
	}
	root := loadYAML[crd](t, "../deploy/crd/workloadautoscalers.yaml", yaml.Unmarshal).Spec.Versions[0].Schema.OpenAPIV3Schema
	for part, types := range map[string][2]reflect.Type{
		"spec":   {reflect.TypeFor[hpa.Spec](), reflect.TypeFor[autoscalingv2.HorizontalPodAutoscalerSpec]()},
		"status": {reflect.TypeFor[hpa.Status](), reflect.TypeFor[autoscalingv2.HorizontalPodAutoscalerStatus]()},
	} {
		ours := schemaOfType(types[0]).fields("")
		if diff := cmp.Diff(ours, root.Properties[part].fields("")); diff != "" {
			t.Errorf("%s (-Go +CRD):\n%s", part, diff)
		}
		for _, field := range schemaOfType(types[1]).fields("") {
			if !slices.Contains(ours, field) {
				t.Errorf("%s lacks %s", part, field)
			}
		}
	}
}

func TestFromHPAKeepsTheKindAndAppliesDefaults(t *testing.T) {
	native := &autoscalingv2.HorizontalPodAutoscaler{}
	native.Namespace, native.Name = "shop", "web"
	a := hpa.FromHPA(native)
	expectEqual(t, "key", a.Key(), "HorizontalPodAutoscaler/shop/web")
	expectEqual(t, "minimum", a.MinReplicas(), 1)
	expectEqual(t, "default target", *a.Spec.Metrics[0].Target().AverageUtilization, 80)
	expectEqual(t, "metrics of the original", len(native.Spec.Metrics), 0)
}

func TestValidateNamesTheField(t *testing.T) {
	for spec, want := range map[string]string{
		"maxReplicas: 0":                       "spec.maxReplicas",
		"minReplicas: 11":                      "spec.maxReplicas",
		"minReplicas: -1":                      "spec.minReplicas",
		`scaleTargetRef: {name: ../x}`:         "spec.scaleTargetRef.name",
		"selectionStrategy: Owner":             "spec.selectionStrategy",
		"utilizationBase: template":            "spec.utilizationBase",
		"metrics: [{type: Pods}]":              "spec.metrics[0].pods",
		"metrics: [{type: Queue}]":             "spec.metrics[0].type",
		"behavior: {scaleUp: {tolerance: -1}}": "spec.behavior.scaleUp.tolerance",
		"behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 0}]}}": "policies[0].periodSeconds",
		on(strings.Replace(queueAt30, "30", "0", 1)):                                  "external.target.value",
		on(strings.Replace(queueOr7, "7", "0", 1)):                                    "fallback.replicas",
		on(strings.Replace(queueOr7, "7", "7, failureDurationSeconds: 179", 1)):       "fallback.failureDurationSeconds",
		on(slices.Repeat([]string{cpuAt60}, 65)...):                                   "spec.metrics: Too many",
	} {
		a := &hpa.Autoscaler{Spec: hpa.Spec{MaxReplicas: 10, ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"}}}
		if err := yaml.UnmarshalStrict([]byte(spec), &a.Spec); err != nil {
			t.Fatal(err)
		}
		a.Default()
		if err := a.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: error is %v, want one about %s", spec, err, want)
		}
	}
}

func TestModeIsAFlagValue(t *testing.T) {
	var mode hpa.Mode
	if err := mode.Set("drive"); err != nil || mode != hpa.ModeDrive {
		t.Errorf("mode is %q, error %v", mode, err)
	}
	if err := mode.Set("on"); err == nil {
		t.Error("an unknown mode was accepted")
	}
}

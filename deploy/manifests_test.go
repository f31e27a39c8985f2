package deploy_test

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var update = flag.Bool("update", false, "rewrite the generated files")

func TestCopiesOfTheCRDAreFresh(t *testing.T) {
	const copied = "chart/crds/workloadautoscalers.yaml"
	want := read(t, "crd/workloadautoscalers.yaml")
	if *update {
		must(t, os.WriteFile(copied, want, 0o644))
	}
	if !bytes.Equal(want, read(t, copied)) {
		t.Errorf("%s is stale; run `make manifests`", copied)
	}
}

func TestPlainManifestsAreFresh(t *testing.T) {
	for name, values := range map[string]string{
		"shadow":   "shadow=true,fullnameOverride=tandem-shadow,nameOverride=tandem-shadow",
		"off":      "hpaMode=off,workloadAutoscalers=false",
		"forecast": "hpaMode=forecast",
		"drive":    "hpaMode=drive",
	} {
		path := "manifests/" + name + ".yaml"
		rendered := render(t, "--set", "autoDiscovery.clusterName=my-cluster,"+values)
		if *update {
			header := "# Made by `make manifests` from deploy/chart, with " + values + ".\n# Set the image, and replace my-cluster with your cluster's name.\n"
			body := regexp.MustCompile(`(?m)^(# Source: .*)?\n`).ReplaceAll(rendered, nil)
			must(t, os.WriteFile(path, append([]byte(header), body...), 0o644))
		}
		// Helm's versions differ in white space, so the objects are compared.
		if diff := cmp.Diff(parse(t, read(t, path)), parse(t, rendered)); diff != "" {
			t.Errorf("%s is stale; run `make manifests`:\n%s", path, diff)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

// helm returns the standard output, or an error that holds all output.
func helm(t *testing.T, args ...string) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil && os.Getenv("TANDEM_REQUIRE_TOOLS") != "1" {
		t.Skip("skipped: helm is not on PATH")
	}
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "helm", args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		return nil, errors.Join(err, errors.New(string(out)+stderr.String()))
	}
	return out, nil
}

func render(t *testing.T, args ...string) []byte {
	t.Helper()
	out, err := helm(t, append([]string{"template", "tandem", "chart", "--namespace", "kube-system"}, args...)...)
	must(t, err)
	return out
}

// objects are keyed by KIND/NAME.
type objects map[string]unstructured.Unstructured

func parse(t *testing.T, manifests []byte) objects {
	t.Helper()
	all, decoder := objects{}, yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		if object.Object != nil {
			all[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

// typed also fails on a field that the type lacks.
func typed[T any](t *testing.T, all objects, key string) *T {
	t.Helper()
	object, found := all[key]
	if !found {
		t.Fatalf("%s was not rendered", key)
	}
	var into T
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &into, true))
	return &into
}

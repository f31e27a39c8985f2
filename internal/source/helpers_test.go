package source_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source"
)

const spike = "../../examples/spike"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func failsWith(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v\nwant an error with %q", err, part)
		}
	}
}

// stdin is a request for these YAML documents.
func stdin(documents ...string) source.Request {
	return source.Request{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Join(documents, "\n---\n"))}
}

func load(t *testing.T, request source.Request) *cluster.State {
	t.Helper()
	input, err := source.Load(t.Context(), request)
	must(t, err)
	return input.State
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	return folder
}

func names[T metav1.Object](objects []T) []string {
	var all []string
	for _, object := range objects {
		all = append(all, object.GetName())
	}
	return all
}

func pod(name, spec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {containers: [{name: app}], " + spec + "}}"
}

func node(name, labels string) string {
	return "{apiVersion: v1, kind: Node, metadata: {name: " + name + ", labels: {" + labels + "}}, status: {allocatable: {cpu: 4, memory: 8Gi}}}"
}

func nodeGroup(name, spec string) string {
	return "{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: " + name + "}, spec: {" + spec + "}}"
}

const web = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        resources:
          requests:
            cpu: 500m
`

// webWith is web with pairs of old and new text replaced.
func webWith(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(web) }

package source_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tandem/tandem/internal/source"
	"github.com/tandem/tandem/internal/source/kinds"
)

// FuzzLoad holds that any input is refused with its name, or gives a sorted State that survives a snapshot.
func FuzzLoad(f *testing.F) {
	examples, err := filepath.Glob(spike + "/*.yaml")
	must(f, err)
	for _, path := range append(examples, "testdata/snapshot-v1.json", "testdata/nodegroup-v1alpha1.yaml") {
		seed, err := os.ReadFile(path)
		must(f, err)
		f.Add(seed)
	}
	f.Add([]byte(`{"apiVersion":"autoscaling/v1","kind":"HorizontalPodAutoscaler","metadata":{"name":"h"},"spec":{"maxReplicas":2,"scaleTargetRef":{"kind":"a","name":"b"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		input, err := source.Load(t.Context(), source.Request{Paths: []string{"-"}, Stdin: bytes.NewReader(data)})
		if err != nil {
			failsWith(t, err, "standard input: ")
			return
		}
		again := load(t, stdin(snapshotOf(t, input)))
		for _, kind := range kinds.All() {
			objects := kind.Of(input.State)
			if !slices.IsSortedFunc(objects, kinds.Compare) {
				t.Errorf("%s is not sorted", kind.Name)
			}
			equal(t, kind.Name, names(objects), names(kind.Of(again)))
		}
	})
}

func FuzzEdits(f *testing.F) {
	for _, seed := range []string{"deploy/shop/web=3", "shop/web:cpu=240%", "queue=1.5k"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if edit, err := source.ParseReplicaEdit(text); err == nil && (edit.Replicas < 0 || edit.Name == "" || strings.Contains(edit.Name, "/")) {
			t.Errorf("%q gives %+v", text, edit)
		}
		if edit, err := source.ParseMetricEdit(text); err == nil && (edit.Value.Sign() < 0 || edit.Metric == "") {
			t.Errorf("%q gives %+v", text, edit)
		}
	})
}

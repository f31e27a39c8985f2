package source_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	kuberuntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/source"
)

const storedNode = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"NODE","uid":"NODE","resourceVersion":"7","labels":{"kubernetes.io/hostname":"NODE"}},
"status":{"allocatable":{"cpu":"8","memory":"30Gi","pods":"58"},"conditions":[{"type":"Ready","status":"True"}]}}`

// dump returns nodes and pods as an API server stores them, in the format that convert makes of JSON.
func dump(b *testing.B, nodeCount, podCount int, convert func([]byte) ([]byte, error)) (nodes, pods []string) {
	storedPod, err := os.ReadFile("testdata/stored-pod.json")
	must(b, err)
	podText, err := convert(storedPod)
	must(b, err)
	nodeText, err := convert([]byte(storedNode))
	must(b, err)
	for i := range nodeCount {
		nodes = append(nodes, strings.ReplaceAll(string(nodeText), "NODE", fmt.Sprint("node-", i)))
	}
	for i := range podCount {
		fill := strings.NewReplacer("APP", fmt.Sprint("app", i/50), "INDEX", fmt.Sprintf("x%06d", i), "NODE", fmt.Sprint("node-", i%nodeCount))
		pods = append(pods, fill.Replace(string(podText)))
	}
	return nodes, pods
}

func compact(text []byte) ([]byte, error) {
	var out bytes.Buffer
	err := json.Compact(&out, text)
	return out.Bytes(), err
}

func save(b *testing.B, parts ...string) string {
	path := filepath.Join(b.TempDir(), "dump")
	must(b, os.WriteFile(path, []byte(strings.Join(parts, "")), 0o644))
	return path
}

func benchmarkLoad(b *testing.B, path string, pods int) {
	info, err := os.Stat(path)
	must(b, err)
	b.SetBytes(info.Size())
	for b.Loop() {
		input, err := source.Load(b.Context(), source.Request{Paths: []string{path}})
		must(b, err)
		if len(input.State.Pods) != pods {
			b.Fatalf("read %d pods of %d", len(input.State.Pods), pods)
		}
	}
}

// BenchmarkLoadJSON sets loading a List beside encoding/json's decoding of the
// same objects, whose types it is told beforehand.
func BenchmarkLoadJSON(b *testing.B) {
	for _, size := range []struct{ nodes, pods int }{{1000, 13_000}, {5000, 165_000}} {
		b.Run(fmt.Sprint("nodes=", size.nodes), func(b *testing.B) {
			nodeItems, podItems := dump(b, size.nodes, size.pods, compact)
			nodes, pods := strings.Join(nodeItems, ","), strings.Join(podItems, ",")
			list, plain := save(b, `{"apiVersion":"v1","items":[`, nodes, ",", pods, `],"kind":"List"}`), save(b, `{"Nodes":[`, nodes, `],"Pods":[`, pods, `]}`)
			b.Run("load", func(b *testing.B) { benchmarkLoad(b, list, size.pods) })
			b.Run("typed-decode", func(b *testing.B) {
				for b.Loop() {
					var typed struct {
						Nodes []*corev1.Node
						Pods  []*corev1.Pod
					}
					data, err := os.ReadFile(plain)
					must(b, err)
					must(b, json.Unmarshal(data, &typed))
				}
			})
		})
	}
}

func BenchmarkLoadYAML(b *testing.B) {
	nodes, pods := dump(b, 1000, 13_000, func(text []byte) ([]byte, error) { return yaml.JSONToYAML([]byte("[" + string(text) + "]")) })
	benchmarkLoad(b, save(b, "apiVersion: v1\nitems:\n", strings.Join(nodes, ""), strings.Join(pods, ""), "kind: List\n"), len(pods))
}

// BenchmarkIdleState also reports the heap that the cache holds.
func BenchmarkIdleState(b *testing.B) {
	nodes, pods := dump(b, 1000, 13_000, compact)
	var objects []kuberuntime.Object
	for i, text := range append(nodes, pods...) {
		var object kuberuntime.Object = &corev1.Pod{}
		if i < len(nodes) {
			object = &corev1.Node{}
		}
		must(b, json.Unmarshal([]byte(text), object))
		objects = append(objects, object)
	}
	live := source.NewLive(&source.Clients{Kube: fake.NewSimpleClientset(objects...)}, source.Options{Provider: newProvider("a", "b", "c")})
	before := heapInUse()
	must(b, live.Start(b.Context()))
	held := heapInUse() - before
	for b.Loop() {
		_, err := live.State(b.Context())
		must(b, err)
	}
	b.ReportMetric(held/(1<<20), "MiB-cached")
}

func heapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

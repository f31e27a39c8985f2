package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/internal/plan"
)

// size is millicores and bytes of memory.
type size struct{ cpu, memory int64 }

func (s size) plus(other size) size { return size{s.cpu + other.cpu, s.memory + other.memory} }

// podSizes adds up the containers of each workload in a file, by KIND/NAME, without any of Tandem's code.
func podSizes(t *testing.T, path string) map[string]size {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	sizes := map[string]size{}
	for document := range strings.SplitSeq(string(data), "\n---\n") {
		if !strings.Contains(document, "containers:") {
			continue
		}
		var workload appsv1.Deployment
		if err := yaml.Unmarshal([]byte(document), &workload); err != nil {
			t.Fatal(err)
		}
		var total size
		for _, container := range workload.Spec.Template.Spec.Containers {
			total = total.plus(size{container.Resources.Requests.Cpu().MilliValue(), container.Resources.Requests.Memory().Value()})
		}
		sizes[workload.Kind+"/"+workload.Name] = total
	}
	return sizes
}

func TestOnlineBoutiqueGetsTheNodesThatArithmeticGives(t *testing.T) {
	data := os.Getenv("TANDEM_TEST_DATA")
	if data == "" {
		t.Skip("skipped: TANDEM_TEST_DATA is not set")
	}
	shop, exporter := filepath.Join(data, "online-boutique.yaml"), filepath.Join(data, "node-exporter.yaml")
	pods, daemon := podSizes(t, shop), podSizes(t, exporter)["DaemonSet/node-exporter"]
	var total size
	for _, pod := range pods {
		total = total.plus(pod)
	}
	if len(pods) != 12 || daemon.cpu == 0 {
		t.Fatalf("read %d Deployments and a DaemonSet of %v", len(pods), daemon)
	}

	// The first node is bound by cpu and the second by memory. The third would hold the shop but for the DaemonSet.
	for _, node := range []size{{700, 4 << 30}, {4000, 700 << 20}, {total.cpu + daemon.cpu - 1, 4 << 30}} {
		p := planBoutique(t, node, shop, exporter)
		want := int(math.Ceil(max(float64(total.cpu)/float64(node.cpu-daemon.cpu), float64(total.memory)/float64(node.memory-daemon.memory))))
		if len(p.ScaleUps) != 1 || p.ScaleUps[0].Add != want || math.Abs(p.Cost.AddedHourly-0.05*float64(want)) > 1e-9 {
			t.Errorf("nodes of %v: got %+v at %v, want %d", node, p.ScaleUps, p.Cost.AddedHourly, want)
		}
		used, owners := map[string]size{}, map[string]bool{}
		for _, placement := range p.Placements {
			used[placement.Node] = used[placement.Node].plus(pods[placement.Owner])
			owners[placement.Owner] = true
		}
		for owner := range pods {
			if !owners[owner] || len(p.Placements) != len(pods) {
				t.Errorf("nodes of %v: %s is not placed exactly once", node, owner)
			}
		}
		for name, tenants := range used {
			if full := tenants.plus(daemon); full.cpu > node.cpu || full.memory > node.memory || len(used) != want {
				t.Errorf("nodes of %v: %s, one of %d, holds %v", node, name, len(used), full)
			}
		}
	}
}

func planBoutique(t *testing.T, node size, shop, exporter string) *plan.Plan {
	cmd := exec.CommandContext(t.Context(), "tandem", "plan", "-f", shop, "-f", exporter, "-f", "-", "-o", "json", "--fail-on", "unplaced")
	cmd.Stderr, cmd.Stdin = t.Output(), strings.NewReader(fmt.Sprintf(`
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: small}
spec:
  maxSize: 20
  hourlyPrice: 0.05
  template:
    allocatable: {cpu: %dm, memory: %d, pods: 58}
`, node.cpu, node.memory))
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	p := &plan.Plan{}
	if err := json.Unmarshal(out, p); err != nil {
		t.Fatal(err)
	}
	return p
}

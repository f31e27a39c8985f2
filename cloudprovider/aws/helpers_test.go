package aws

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
)

const (
	zoneA = "us-east-1a"
	zoneB = "us-east-1b"
	ebs   = "ebs.csi.aws.com"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func groupOf(t *testing.T, p cloudprovider.CloudProvider, name string) *group {
	t.Helper()
	groups, err := p.NodeGroups(t.Context())
	must(t, err)
	for _, g := range groups {
		if g.Id() == name {
			return g.(*group)
		}
	}
	t.Fatalf("no group %s", name)
	return nil
}

func templateOf(t *testing.T, g *group) *cloudprovider.Template {
	t.Helper()
	template, err := g.TemplateNodeInfo(t.Context())
	must(t, err)
	return template
}

func instancesOf(t *testing.T, g *group) []cloudprovider.Instance {
	t.Helper()
	instances, err := g.Nodes(t.Context())
	must(t, err)
	return instances
}

func targetOf(t *testing.T, g *group) int {
	t.Helper()
	target, err := g.TargetSize(t.Context())
	must(t, err)
	return target
}

func noticesOf(t *testing.T, g *group) []string {
	var codes []string
	for _, notice := range g.Notices(t.Context()) {
		codes = append(codes, notice.Code)
	}
	return codes
}

// wantAllocatable takes "" for a resource that must be absent.
func wantAllocatable(t *testing.T, template *cloudprovider.Template, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	for name := range want {
		got[name] = ""
		if amount, ok := template.Node.Status.Allocatable[corev1.ResourceName(name)]; ok {
			got[name] = amount.String()
		}
	}
	equal(t, "allocatable", got, want)
}

func stubs(ids ...string) []*corev1.Node {
	nodes := make([]*corev1.Node, len(ids))
	for i, id := range ids {
		nodes[i] = &corev1.Node{Spec: corev1.NodeSpec{ProviderID: id}}
	}
	return nodes
}

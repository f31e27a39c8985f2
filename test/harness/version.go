package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
)

// NeedsKubernetes skips a test whose APIs the servers in TANDEM_KUBE_BIN are too old to have. The built-in ones never are.
func NeedsKubernetes(t *testing.T, least string) {
	t.Helper()
	dir := os.Getenv("TANDEM_KUBE_BIN")
	if dir == "" {
		return
	}
	banner := strings.TrimSpace(Output(t, nil, filepath.Join(dir, "kube-apiserver"), "--version"))
	running, err := version.ParseGeneric(strings.TrimPrefix(banner, "Kubernetes "))
	Must(t, err)
	if running.LessThan(version.MustParseGeneric(least)) {
		t.Skipf("skipped: it needs an API of Kubernetes %s, and this is %s", least, running)
	}
}

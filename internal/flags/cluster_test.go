package flags

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: a
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}, {name: b, cluster: {server: "https://127.0.0.1:2"}}]
contexts: [{name: a, context: {cluster: a}}, {name: b, context: {cluster: b}}]
`

// homeKubeconfig leaves kubectl's default file as the only way to a cluster.
func homeKubeconfig(t *testing.T) string {
	path, before := filepath.Join(t.TempDir(), "config"), clientcmd.RecommendedHomeFile
	if err := os.WriteFile(path, []byte(kubeconfig), 0o600); err != nil {
		t.Fatal(err)
	}
	clientcmd.RecommendedHomeFile = path
	t.Cleanup(func() { clientcmd.RecommendedHomeFile = before })
	t.Setenv("KUBECONFIG", "")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	return path
}

func TestActingNeedsAClusterThatWasNamed(t *testing.T) {
	path := homeKubeconfig(t)
	if _, err := mustParse(t).Cluster.ForReading(); err != nil {
		t.Errorf("reading: %v", err)
	}
	if _, err := mustParse(t).Cluster.ForActing(); !errors.Is(err, ErrNoCluster) {
		t.Errorf("acting on the current context gave %v", err)
	}
	for arg, host := range map[string]string{
		"--kubeconfig=" + path: "https://127.0.0.1:1", "--context=b": "https://127.0.0.1:2", "--kubernetes=http://127.0.0.1:3": "http://127.0.0.1:3",
	} {
		if config, err := mustParse(t, arg).Cluster.ForActing(); err != nil || config.Host != host {
			t.Errorf("%s gives %v, %v", arg, config, err)
		}
	}
}

func TestClientsAreSlowOnlyOnRequest(t *testing.T) {
	homeKubeconfig(t)
	for arg, want := range map[string]float32{"--v=0": 50, "--kube-client-qps=5": 5} {
		if config, err := mustParse(t, arg).Cluster.ForReading(); err != nil || config.QPS != want {
			t.Errorf("%s gives %v, %v", arg, config, err)
		}
	}
}

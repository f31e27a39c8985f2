package flags

import (
	"errors"
	"fmt"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const contentProtobuf = "application/vnd.kubernetes.protobuf"

// Cluster says how to reach the API server.
type Cluster struct {
	Kubeconfig  string
	Context     string
	Server      string
	QPS         float64
	Burst       int
	ContentType string
	UserAgent   string
}

// defaultCluster allows ten times Cluster Autoscaler's requests, whose rate would hold up every drain.
func defaultCluster() Cluster {
	return Cluster{QPS: 50, Burst: 100, ContentType: contentProtobuf, UserAgent: "tandem"}
}

// ErrNoCluster says that neither a kubeconfig nor a pod's environment names a cluster.
var ErrNoCluster = errors.New("no cluster is configured")

// ForReading follows kubectl's rules.
func (c Cluster) ForReading() (*rest.Config, error) {
	return c.load(clientcmd.NewDefaultClientConfigLoadingRules())
}

// ForActing does not fall back on ~/.kube/config: a forgotten word on a command
// line must not start deleting the nodes of whichever cluster is current.
func (c Cluster) ForActing() (*rest.Config, error) {
	if c.Context != "" || os.Getenv(clientcmd.RecommendedConfigPathEnvVar) != "" {
		return c.ForReading()
	}
	return c.load(&clientcmd.ClientConfigLoadingRules{})
}

func (c Cluster) load(rules *clientcmd.ClientConfigLoadingRules) (*rest.Config, error) {
	rules.ExplicitPath = c.Kubeconfig
	// Migration would write to the home folder.
	rules.MigrationRules = nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.Context}
	overrides.ClusterInfo.Server = c.Server
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && c.Kubeconfig != "":
		return nil, fmt.Errorf("the kubeconfig %s names no current context", c.Kubeconfig)
	case clientcmd.IsEmptyConfig(err):
		return nil, ErrNoCluster
	case err != nil:
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS, config.Burst = float32(c.QPS), c.Burst
	config.ContentType, config.UserAgent = c.ContentType, c.UserAgent
	return config, nil
}

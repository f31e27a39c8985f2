package harness

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"

	"github.com/tandem/tandem/test/kubelet"
)

// RealKubelets runs the real kubelet for each machine of a cloud. Each takes about 90 MiB.
type RealKubelets struct {
	cluster        *Cluster
	binary, folder string

	mu        sync.Mutex
	processes map[string]*Process
}

func newRealKubelets(c *Cluster) *RealKubelets {
	// A test's own folder has too long a path for the kubelet's sockets.
	folder, err := os.MkdirTemp("", "kubelets")
	Must(c.t, err)
	r := &RealKubelets{cluster: c, binary: Program(c.t, "test", "./cmd/kubelet", "kubelet"), folder: folder, processes: map[string]*Process{}}
	c.t.Cleanup(func() {
		for _, p := range r.processes {
			p.finish()
		}
		_ = os.RemoveAll(folder)
	})
	return r
}

// Boot starts a kubelet, and does the cloud controller's work. It fails until the Node has registered.
func (r *RealKubelets) Boot(ctx context.Context, name, providerID string, shape kubelet.Shape) error {
	if r.Process(name) == nil {
		encoded, err := json.Marshal(shape)
		if err != nil {
			return err
		}
		folder := filepath.Join(r.folder, name)
		command := []string{r.binary, "-kubeconfig", r.cluster.Kubeconfig, "-name", name, "-folder", folder, "-shape", string(encoded)}
		p, err := spawn(r.cluster.t, "kubelet of "+name, folder+".log", []string{"HOME=" + folder}, command)
		if err != nil {
			return err
		}
		r.mu.Lock()
		r.processes[name] = p
		r.mu.Unlock()
	}
	return kubelet.Initialize(ctx, r.cluster.Client, name, providerID, shape)
}

// Remove ends a machine, with whatever still runs on it.
func (r *RealKubelets) Remove(ctx context.Context, name string) error {
	r.Process(name).Kill()
	return kubelet.RemoveNode(ctx, r.cluster.Client, name)
}

// Process returns a node's kubelet, even one that has ended, or nil.
func (r *RealKubelets) Process(name string) *Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.processes[name]
}

// Kubelet is the real kubelet, for one node, on a container runtime that runs nothing.
// It opens no port, and touches nothing of the host outside its folder.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"time"

	cadvisorapi "github.com/google/cadvisor/lib/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	critesting "k8s.io/cri-api/pkg/apis/testing"
	"k8s.io/klog/v2"
	realkubelet "k8s.io/kubernetes/pkg/kubelet"
	cadvisortesting "k8s.io/kubernetes/pkg/kubelet/cadvisor/testing"
	"k8s.io/kubernetes/pkg/kubelet/cm"
	"k8s.io/kubernetes/pkg/kubemark"

	"github.com/tandem/tandem/test/kubelet"
)

// leaseSeconds gives a heartbeat every two seconds, so that a test can notice their end sooner.
const leaseSeconds = 8

func main() {
	// Libraries of the kubelet put flags of their own on the default set.
	flags := flag.NewFlagSet("kubelet", flag.ExitOnError)
	kubeconfig := flags.String("kubeconfig", "", "the cluster")
	name := flags.String("name", "", "the node's name")
	folder := flags.String("folder", "", "where to keep files and sockets")
	shape := flags.String("shape", "", "the node's labels, taints and resources, as JSON")
	_ = flags.Parse(os.Args[1:])
	klog.Exit(run(*kubeconfig, *name, *folder, *shape))
}

func run(kubeconfig, name, folder, shapeJSON string) error {
	if kubeconfig == "" || name == "" || folder == "" {
		return errors.New("-kubeconfig, -name and -folder are required")
	}
	var shape kubelet.Shape
	restConfig, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err = errors.Join(err, json.Unmarshal([]byte(shapeJSON), &shape)); err != nil {
		return err
	}
	restConfig.QPS = -1
	client := kubernetes.NewForConfigOrDie(restConfig)

	flags, config := kubemark.GetHollowKubeletConfig(&kubemark.HollowKubeletOptions{
		NodeName: name, MaxPods: int(shape.Allocatable.Pods().Value()), NodeLabels: kubelet.KubeletLabels(shape.Labels), RegisterWithTaints: shape.Taints,
	})
	if err := os.RemoveAll(flags.RootDirectory); err != nil {
		return err
	}
	flags.RootDirectory, flags.CloudProvider = folder, "external"
	config.PodLogsDir, realkubelet.ContainerLogsDir = filepath.Join(folder, "logs"), filepath.Join(folder, "containers")
	config.EnableServer, config.ReadOnlyPort, config.MakeIPTablesUtilChains = false, 0, false
	config.ProviderID, config.StaticPodPath, config.ResolverConfig, config.ImageServiceEndpoint = "", "", "", ""
	config.LocalStorageCapacityIsolation, config.EvictionHard = false, nil
	config.NodeLeaseDurationSeconds, config.NodeStatusUpdateFrequency.Duration = leaseSeconds, 2*time.Second

	hardware := &machine{Fake: &cadvisortesting.Fake{NodeName: name}, resources: shape.Allocatable}
	kubemark.NewHollowKubelet(flags, config, client, client, hardware, critesting.NewFakeImageService(), newRuntime(), cm.NewStubContainerManager()).Run(context.Background())
	return nil
}

// machine reports whole cores, of which the kubelet reserves nothing.
type machine struct {
	*cadvisortesting.Fake
	resources corev1.ResourceList
}

func (m *machine) MachineInfo(klog.Logger) (*cadvisorapi.MachineInfo, error) {
	return &cadvisorapi.MachineInfo{NumCores: int(m.resources.Cpu().Value()), MemoryCapacity: uint64(m.resources.Memory().Value())}, nil
}

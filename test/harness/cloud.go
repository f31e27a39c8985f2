package harness

import (
	"crypto/tls"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/util/cert"

	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/kubelet"
)

// Cloud is a fake cloud whose machines join a Cluster.
type Cloud struct {
	*fakecloud.Cloud
	// ConfigFile is the value for --cloud-config.
	ConfigFile string
	cluster    *Cluster
}

// Group returns an empty group of up to 20 such nodes, which boot in a second.
// Its labels are an empty map, ready to be added to.
func Group(name, cpu, memory string) fakecloud.Group {
	return fakecloud.Group{
		Name: name, MaxSize: 20, BootTime: time.Second,
		Shape: kubelet.Shape{Labels: map[string]string{}, Allocatable: kubelet.Resources(cpu, memory)},
	}
}

// StartCloud starts a cloud that speaks plaintext.
func (c *Cluster) StartCloud(groups ...fakecloud.Group) *Cloud {
	c.t.Helper()
	return c.startCloud(groups, "")
}

// StartTLSCloud starts a cloud that demands mutual TLS.
func (c *Cluster) StartTLSCloud(groups ...fakecloud.Group) *Cloud {
	c.t.Helper()
	ca := newAuthority(c.t)
	server, client := ca.issue("cloud"), ca.issue("autoscaler")
	pair, err := tls.LoadX509KeyPair(server.certFile, server.keyFile)
	Must(c.t, err)
	clients, err := cert.NewPool(ca.file)
	Must(c.t, err)
	creds := credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients})
	return c.startCloud(groups, fmt.Sprintf("cert: %q\nkey: %q\ncacert: %q\n", client.certFile, client.keyFile, ca.file), grpc.Creds(creds))
}

func (c *Cluster) startCloud(groups []fakecloud.Group, config string, options ...grpc.ServerOption) *Cloud {
	c.t.Helper()
	var machines fakecloud.Machines = c.Kubelet
	if c.RealKubelets != nil {
		machines = c.RealKubelets
	}
	cloud, err := fakecloud.Start(machines, groups, options...)
	Must(c.t, err)
	c.t.Cleanup(func() {
		cloud.Stop()
		if c.t.Failed() {
			c.t.Logf("--- the cloud saw %d loops, and:", len(cloud.Calls(fakecloud.Refresh)))
			for _, call := range cloud.Story() {
				c.t.Logf("%s", call)
			}
		}
	})
	config += fmt.Sprintf("address: %s\ngrpc_timeout: 1m\n", cloud.Address())
	return &Cloud{Cloud: cloud, ConfigFile: WriteFile(c.t, "cloud.yaml", config), cluster: c}
}

// Flags point Tandem, or Cluster Autoscaler, at this cloud.
func (c *Cloud) Flags() []string {
	return []string{"--cloud-provider=externalgrpc", "--cloud-config=" + c.ConfigFile}
}

// AwaitLoops waits until an autoscaler has begun and ended so many more loops.
// It is the way to show that something does not happen.
func (c *Cloud) AwaitLoops(loops int) {
	c.cluster.t.Helper()
	want := len(c.Calls(fakecloud.Refresh)) + loops + 1
	c.cluster.Eventually(fmt.Sprint(loops, " more loops have run"), func() error {
		return Equal(min(len(c.Calls(fakecloud.Refresh)), want), want)
	})
}

// AwaitTarget waits until a group has this target size.
func (c *Cloud) AwaitTarget(group string, want int) {
	c.cluster.t.Helper()
	c.cluster.Eventually("the target of "+group+" is right", func() error { return Equal(c.Target(group), want) })
}

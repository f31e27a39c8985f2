// Package harness runs Tandem against a real control plane on loopback: etcd,
// kube-apiserver with RBAC, kube-scheduler and kube-controller-manager. Only the
// kubelet and the cloud are stand-ins.
//
//	func TestGrowsFromZero(t *testing.T) {
//		t.Parallel()
//		c := harness.Start(t, harness.Options{})
//		cloud := c.StartCloud(harness.Group("general", "4", "16Gi"))
//		c.Create(harness.Deployment("web", 6, "1", "1Gi"))
//		c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=1s")
//		c.AwaitReadyPods("app=web", 6)
//		cloud.AwaitLoops(3)
//		// Now look at cloud.Orders(), c.Nodes(), c.Client...
//	}
//
// Every helper ends the test if it fails. All that was started stops with the
// test, and a failed test prints the logs' ends and the cloud's writes.
//
// Binaries are built into bin/ and reused. These variables name others:
//
//	TANDEM_CONTROL_PLANE  a built test/cmd/controlplane
//	TANDEM_BINARY         a built tandem
//	TANDEM_KUBE_BIN       a folder with the three Kubernetes servers of another version
package harness

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/test/harness"
)

// clusterAutoscalerValues name objects in the ways that users' values do.
const clusterAutoscalerValues = `
fullnameOverride: cluster-autoscaler
image: {tag: v1.36.1}
autoDiscovery: {clusterName: prod}
awsRegion: eu-west-1
rbac: {serviceAccount: {name: cluster-autoscaler}}
deployment: {selector: {app: cluster-autoscaler}}
podDisruptionBudget: {selector: {app: cluster-autoscaler}}
service: {selector: {app: cluster-autoscaler}}
extraArgs: {expander: priority, leader-elect: false}
expanderPriorities: {10: [general]}
`

// guide runs the commands of a page in a folder that has the repository's deploy/.
type guide struct {
	t    *testing.T
	c    *harness.Cluster
	page string
	dir  string
}

// command returns the shell block under a heading, with every timeout set if one is given.
func (g guide) command(heading, timeout string) *exec.Cmd {
	block := regexp.MustCompile("(?s)\n## " + regexp.QuoteMeta(heading) + "\n.*?```sh\n(.*?)```").FindStringSubmatch(g.page)
	if block == nil {
		g.t.Fatalf("the page has no commands under %q", heading)
	}
	script := regexp.MustCompile(`--timeout=(\w+)`).ReplaceAllString(block[1], "--timeout="+cmp.Or(timeout, "$1"))
	cmd := exec.CommandContext(g.t.Context(), "sh", "-c", script)
	cmd.Dir, cmd.Env = g.dir, append(os.Environ(), "KUBECONFIG="+g.c.Kubeconfig, "HOME="+g.dir, "PATH="+g.dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

func (g guide) run(heading, timeout string, succeeds bool) (output string) {
	g.t.Helper()
	out, err := g.command(heading, timeout).CombinedOutput()
	if (err == nil) != succeeds {
		g.t.Fatalf("%s: %v\n%s", heading, err, out)
	}
	return string(out)
}

// start runs a block in the background. wait requires that it succeeds.
func (g guide) start(heading string) (wait func()) {
	var out strings.Builder
	cmd := g.command(heading, "")
	cmd.Stdout, cmd.Stderr = &out, &out
	harness.Must(g.t, cmd.Start())
	return func() {
		if err := cmd.Wait(); err != nil {
			g.t.Fatalf("%s: %v\n%s", heading, err, &out)
		}
	}
}

func (g guide) deployment(name string) *appsv1.Deployment {
	deployment, err := g.c.Client.AppsV1().Deployments(metav1.NamespaceSystem).Get(g.t.Context(), name, metav1.GetOptions{})
	harness.Must(g.t, err)
	return deployment
}

func (g guide) wantReplicas(name string, want int32) {
	g.t.Helper()
	harness.Must(g.t, harness.Equal(*g.deployment(name).Spec.Replicas, want))
}

func (g guide) wantPrioritiesOf(release string) {
	g.t.Helper()
	priorities, err := g.c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(g.t.Context(), "cluster-autoscaler-priority-expander", metav1.GetOptions{})
	harness.Must(g.t, err)
	harness.Must(g.t, harness.Equal(priorities.Annotations["meta.helm.sh/release-name"], release))
}

func (g guide) installation() installation {
	pod := g.deployment("tandem").Spec.Template.Spec
	return installation{g.c.ServiceAccount(metav1.NamespaceSystem, pod.ServiceAccountName), slices.DeleteFunc(pod.Containers[0].Args, selectsAWS)}
}

// swap stands in for Tandem's pods, which the stand-in kubelet does not run, once Cluster Autoscaler has let go of the Lease.
func (g guide) swap(heading string, cloud *harness.Cloud) *harness.Autoscaler {
	swapping := g.start(heading)
	g.c.Eventually("Cluster Autoscaler is stopped", func() error { return harness.Equal(*g.deployment("cluster-autoscaler").Spec.Replicas, 0) })
	tandem := g.installation().run(g.c, cloud)
	swapping()
	g.wantReplicas("cluster-autoscaler", 0)
	g.wantReplicas("tandem", 2)
	return tandem
}

// startBesideClusterAutoscaler makes a cluster of one node, with a Helm release that owns Cluster Autoscaler's objects.
func startBesideClusterAutoscaler(t *testing.T, path string) (guide, *harness.Cloud) {
	helm := harness.Tool(t, "helm")
	harness.Tool(t, "kubectl")
	c := harness.Start(t, harness.Options{Audit: true})
	group := harness.Group("general", "4", "16Gi")
	group.MinSize, group.Size = 1, 1
	cloud := c.StartCloud(group)
	page, err := os.ReadFile(harness.Path(t, path))
	harness.Must(t, err)
	g := guide{t, c, string(page), t.TempDir()}
	harness.Must(t, os.Symlink(harness.Path(t, "deploy"), filepath.Join(g.dir, "deploy")))
	harness.Must(t, os.Symlink(harness.TandemBinary(t), filepath.Join(g.dir, "tandem")))
	c.AwaitNodes(1)
	harness.Output(t, []string{"HOME=" + g.dir}, helm, "install", "cluster-autoscaler", "testdata/cluster-autoscaler", "--kubeconfig="+c.Kubeconfig,
		"--namespace=kube-system", "--values="+harness.WriteFile(t, "values.yaml", clusterAutoscalerValues))
	return g, cloud
}

func TestTheMigrationWorksAsTypedAndNeverLeavesNoAutoscaler(t *testing.T) {
	t.Parallel()
	g, cloud := startBesideClusterAutoscaler(t, "docs/migration.md")
	c := g.c
	g.run("2. Shadow", "", true)
	harness.Must(t, harness.Equal(slices.Contains(g.deployment("tandem").Spec.Template.Spec.Containers[0].Args, "--dry-run"), true))

	harness.Must(t, harness.Equal(slices.Contains(g.deployment("tandem").Spec.Template.Spec.Containers[0].Args, "--leader-elect=false"), false))

	cordon := func(unschedulable string) {
		harness.Output(t, []string{"HOME=" + g.dir}, "kubectl", "--kubeconfig="+c.Kubeconfig, unschedulable, "--selector="+corev1.LabelHostname)
	}
	cordon("cordon")
	g.run("3. Swap", "2s", false)
	g.wantReplicas("cluster-autoscaler", 1)
	if generation := g.deployment("cluster-autoscaler").Generation; generation != 1 {
		t.Errorf("Tandem's pods never started, and yet Cluster Autoscaler's Deployment is at generation %d", generation)
	}
	cordon("uncordon")
	c.Eventually("Tandem's pods run", func() error {
		status := g.deployment("tandem").Status
		return harness.Equal([3]int32{status.Replicas, status.UpdatedReplicas, status.AvailableReplicas}, [3]int32{2, 2, 2})
	})

	// The pods are ready, but nothing takes the Lease.
	g.run("3. Swap", "10s", false)
	g.wantReplicas("cluster-autoscaler", 1)

	tandem := g.swap("3. Swap", cloud)
	g.wantPrioritiesOf("cluster-autoscaler")
	rollingBack := g.start("Rolling back")
	c.Eventually("Tandem is told to stop", func() error { return harness.Equal(*g.deployment("tandem").Spec.Replicas, 0) })
	if slices.Contains(g.deployment("tandem").Spec.Template.Spec.Containers[0].Args, "--dry-run") {
		t.Error("Tandem lost its rights before it had stopped")
	}
	tandem.Stop()
	rollingBack()
	g.run("4. Retire Cluster Autoscaler", "", false)
	g.wantReplicas("cluster-autoscaler", 1)
	harness.Must(t, harness.Equal(slices.Contains(g.deployment("tandem").Spec.Template.Spec.Containers[0].Args, "--dry-run"), true))

	g.swap("3. Swap", cloud)
	g.run("4. Retire Cluster Autoscaler", "", true)
	g.wantPrioritiesOf("tandem")
	c.Create(harness.Deployment("web", 2, "3", "1Gi"))
	c.AwaitReadyPods("app=web", 2)
}

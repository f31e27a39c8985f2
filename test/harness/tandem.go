package harness

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// noMetadataService keeps the AWS SDK from looking beyond loopback for credentials or a region.
const noMetadataService = "AWS_EC2_METADATA_DISABLED=true"

// Launch says how to run the autoscaler. Every field is optional.
type Launch struct {
	// Cloud adds the flags that select it.
	Cloud *Cloud
	// Identity defaults to TandemUser.
	Identity Identity
	// Env adds NAME=VALUE pairs to the environment.
	Env []string
	// Binary is another program that takes the same flags.
	Binary string
	// MayExit keeps waits going if the process ends by itself.
	MayExit bool
}

// Autoscaler is a running controller.
type Autoscaler struct {
	*Process
	// Address is where it serves metrics and health.
	Address string
}

// RunTandem starts the controller, with flags alone as Cluster Autoscaler's
// manifests do. It adds --kubeconfig, and an --address on loopback.
func (c *Cluster) RunTandem(launch Launch, flags ...string) *Autoscaler {
	c.t.Helper()
	if launch.Binary == "" {
		launch.Binary = TandemBinary(c.t)
	}
	address := FreeAddress(c.t)
	command := []string{launch.Binary, "--kubeconfig=" + c.kubeconfigOf(launch), "--address=" + address}
	p := StartProcess(c.t, filepath.Base(launch.Binary), append([]string{noMetadataService}, launch.Env...), slices.Concat(command, launch.cloudFlags(), flags)...)
	p.mayExit.Store(launch.MayExit)
	c.processes = append(c.processes, p)
	return &Autoscaler{Process: p, Address: address}
}

// Get returns the body of a page such as /metrics. Any status but 200 is an error.
func (a *Autoscaler) Get(path string) (string, error) {
	client := http.Client{Timeout: Patience}
	response, err := client.Get("http://" + a.Address + path)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// Tandem runs a command such as plan or snapshot against the cluster, and
// returns its standard output. It must succeed.
func (c *Cluster) Tandem(launch Launch, args ...string) string {
	c.t.Helper()
	env := append([]string{"KUBECONFIG=" + c.kubeconfigOf(launch)}, launch.Env...)
	return Output(c.t, env, slices.Concat([]string{TandemBinary(c.t)}, args, launch.cloudFlags())...)
}

// Output runs a command that must succeed, and returns its standard output.
func Output(t T, env []string, command ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env, cmd.Stderr = slices.Concat(os.Environ(), []string{noMetadataService}, env), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, &stderr)
	}
	return string(out)
}

// Tool finds a program on PATH. Without it the test is skipped, or fails if TANDEM_REQUIRE_TOOLS is 1.
func Tool(t interface {
	T
	Skipf(string, ...any)
}, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("TANDEM_REQUIRE_TOOLS") != "1" {
		t.Skipf("skipped: %s is not on PATH", name)
	}
	Must(t, err)
	return path
}

func (c *Cluster) kubeconfigOf(launch Launch) string {
	return cmp.Or(launch.Identity.Kubeconfig, c.kubeconfig(c.tokens[TandemUser]))
}

func (l Launch) cloudFlags() []string {
	if l.Cloud == nil {
		return nil
	}
	return l.Cloud.Flags()
}

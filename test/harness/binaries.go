package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Each of these is worked out once, however many tests ask.
var (
	root = sync.OnceValues(func() (string, error) {
		return goCommand("", "list", "-m", "-f", "{{.Dir}}", "github.com/tandem/tandem")
	})
	tandemBinary       = sync.OnceValues(func() (string, error) { return prebuiltOr("TANDEM_BINARY", buildTandem) })
	controlPlaneBinary = sync.OnceValues(func() (string, error) { return prebuiltOr("TANDEM_CONTROL_PLANE", buildControlPlane) })
)

// Path turns a path within the repository into an absolute one.
func Path(t T, relative string) string {
	t.Helper()
	dir, err := root()
	Must(t, err)
	return filepath.Join(dir, relative)
}

// TandemBinary returns the path of an up-to-date tandem.
func TandemBinary(t T) string {
	t.Helper()
	path, err := tandemBinary()
	Must(t, err)
	return path
}

// programs holds each build of Program, by name.
var programs sync.Map

// Program builds a package as a module of the repository requires it, once, and returns its path.
// A module outside the workspace has requirements of its own.
func Program(t T, module, pkg, name string) string {
	t.Helper()
	path := Path(t, filepath.Join("bin", name))
	build, _ := programs.LoadOrStore(name, sync.OnceValue(func() error {
		cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, pkg)
		cmd.Dir = Path(t, module)
		if module != "test" {
			cmd.Env = append(os.Environ(), "GOWORK=off")
		}
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
		return nil
	}))
	Must(t, build.(func() error)())
	return path
}

// moduleFolder is where the source of one of a module's requirements lies.
func moduleFolder(t T, module, requirement string) string {
	t.Helper()
	var env []string
	if module != "test" {
		env = []string{"GOWORK=off"}
	}
	return strings.TrimSpace(Output(t, env, "go", "-C", Path(t, module), "list", "-m", "-f", "{{.Dir}}", requirement))
}

// serverCommand returns the words that start etcd or a Kubernetes server.
func serverCommand(t T, server string) []string {
	t.Helper()
	if dir := os.Getenv("TANDEM_KUBE_BIN"); dir != "" && server != "etcd" {
		return []string{filepath.Join(dir, server)}
	}
	path, err := controlPlaneBinary()
	Must(t, err)
	return []string{path, server}
}

func prebuiltOr(variable string, build func(root string) (string, error)) (string, error) {
	if path := os.Getenv(variable); path != "" {
		return filepath.Abs(path)
	}
	dir, err := root()
	if err != nil {
		return "", err
	}
	return build(dir)
}

func buildTandem(root string) (string, error) {
	path := filepath.Join(root, "bin", "tandem")
	_, err := goCommand(root, "build", "-o", path, "./cmd/tandem")
	return path, err
}

// buildControlPlane sets only linker flags, so it shares the build cache. Go
// skips the link when the binary is up to date.
func buildControlPlane(root string) (string, error) {
	module := filepath.Join(root, "test")
	version, err := goCommand(module, "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if err != nil {
		return "", err
	}
	var major, minor int
	if _, err := fmt.Sscanf(version, "v%d.%d", &major, &minor); err != nil {
		return "", fmt.Errorf("version %q of k8s.io/kubernetes: %w", version, err)
	}
	ldflags := fmt.Sprintf("-s -w -X %[1]s.gitVersion=%s -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d", "k8s.io/component-base/version", version, major, minor)
	path := filepath.Join(root, "bin", "controlplane")
	_, err = goCommand(module, "build", "-buildvcs=false", "-ldflags", ldflags, "-o", path, "./cmd/controlplane")
	return path, err
}

func goCommand(dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

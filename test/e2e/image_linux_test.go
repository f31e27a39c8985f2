package e2e

import (
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/tandem/tandem/test/harness"
)

// staticTandem links the packages that are compiled already. `make image` turns cgo off, which would compile Kubernetes again.
func staticTandem(t *testing.T) string {
	path, ldflags := filepath.Join(t.TempDir(), "tandem"), "-s -w -X main.version=v9.9.9"
	if strings.TrimSpace(harness.Output(t, nil, "go", "env", "CGO_ENABLED")) == "1" {
		ldflags += " -linkmode=external -extldflags=-static"
	}
	harness.Output(t, nil, "go", "-C", harness.Path(t, "."), "build", "-ldflags", ldflags, "-o", path, "./cmd/tandem")
	return path
}

// unpack returns the root file system and the settings of an archive's only image.
func unpack(t *testing.T, archive string) (string, v1.Config) {
	folder, root := t.TempDir(), t.TempDir()
	harness.Output(t, nil, "tar", "-xf", archive, "-C", folder)
	top, err := layout.ImageIndexFromPath(folder)
	harness.Must(t, err)
	manifest, err := top.IndexManifest()
	harness.Must(t, err)
	index, err := top.ImageIndex(manifest.Manifests[0].Digest)
	harness.Must(t, err)
	manifest, err = index.IndexManifest()
	harness.Must(t, err)
	harness.Must(t, harness.Equal(manifest.Manifests[0].Platform.String(), "linux/"+runtime.GOARCH))
	image, err := index.Image(manifest.Manifests[0].Digest)
	harness.Must(t, err)
	config, err := image.ConfigFile()
	harness.Must(t, err)
	files, err := io.ReadAll(mutate.Extract(image))
	harness.Must(t, err)
	harness.Output(t, nil, "tar", "-xpf", harness.WriteFile(t, "root.tar", string(files)), "-C", root)
	harness.Must(t, os.Chmod(root, 0o755))
	return root, config.Config
}

// asUserOf confines a process as a container runtime would.
func asUserOf(t *testing.T, config v1.Config, root string) *syscall.SysProcAttr {
	var uid, gid int
	_, err := fmt.Sscanf(config.User, "%d:%d", &uid, &gid)
	harness.Must(t, err)
	harness.Must(t, harness.Equal(uid > 0, true))
	attributes := &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	if os.Geteuid() != 0 {
		attributes.Cloneflags, attributes.Credential.NoSetGroups = syscall.CLONE_NEWUSER, true
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: os.Getegid(), Size: 1}}
	}
	return attributes
}

func TestTheImageRunsUnderBothNamesAsItsUser(t *testing.T) {
	t.Parallel()
	harness.Tool(t, "tar")
	archive := filepath.Join(t.TempDir(), "image.tar")
	harness.Output(t, nil, "go", "-C", harness.Path(t, "."), "run", "./deploy/image", "-file", archive, staticTandem(t))
	root, config := unpack(t, archive)
	example, err := os.ReadFile(harness.Path(t, "examples/spike/node-groups.yaml"))
	harness.Must(t, err)

	for _, c := range []struct {
		command []string
		exit    int
		want    string
	}{
		{append(config.Entrypoint, "version"), 0, "v9.9.9"},
		{append(config.Entrypoint, "plan", "-f", "-", "-o", "json"), 0, `"kind": "Plan"`},
		// Cluster Autoscaler's manifests give flags and no command, which means `run`.
		{[]string{"./cluster-autoscaler", "--v=4", "--cloud-provider=gce"}, 2, "externalgrpc"},
	} {
		cmd := &exec.Cmd{Path: c.command[0], Args: c.command, Dir: config.WorkingDir, SysProcAttr: asUserOf(t, config, root)}
		cmd.Env, cmd.Stdin = append(config.Env, "AWS_EC2_METADATA_DISABLED=true"), strings.NewReader(string(example))
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil && os.Geteuid() != 0 && os.IsPermission(err) {
			t.Skip("skipped: this machine allows no user namespace")
		}
		if cmd.ProcessState.ExitCode() != c.exit || !strings.Contains(string(out), c.want) {
			t.Errorf("%q: %v, want exit status %d and %q in:\n%s", c.command, err, c.exit, c.want, out)
		}
	}
	roots, err := os.ReadFile(filepath.Join(root, "etc/ssl/certs/ca-certificates.crt"))
	if err != nil || !x509.NewCertPool().AppendCertsFromPEM(roots) {
		t.Errorf("it has no root certificates: %v", err)
	}
}

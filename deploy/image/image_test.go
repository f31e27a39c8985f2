package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// program writes the headers of a Linux program with one segment.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) string {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var out bytes.Buffer
	must(t, binary.Write(&out, binary.LittleEndian, header))
	must(t, binary.Write(&out, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
	path := filepath.Join(t.TempDir(), "tandem")
	must(t, os.WriteFile(path, out.Bytes(), 0o755))
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPushedImageHasBothArchitectures(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	to := server.Listener.Addr().String() + "/tandem:v1"
	index, err := newIndex("v1", []string{program(t, elf.EM_X86_64, elf.PT_LOAD), program(t, elf.EM_AARCH64, elf.PT_LOAD)})
	must(t, err)
	must(t, pushIndex(index, to))

	tag, err := name.NewTag(to)
	must(t, err)
	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		must(t, err)
		must(t, validate.Image(image))
		config, err := image.ConfigFile()
		must(t, err)
		if config.Architecture != architecture {
			t.Errorf("asked for %s, and got %s", architecture, config.Architecture)
		}
	}
}

func TestWhatCouldNotRunIsRefused(t *testing.T) {
	for path, want := range map[string]string{
		program(t, elf.EM_X86_64, elf.PT_INTERP): "CGO_ENABLED=0",
		program(t, elf.EM_RISCV, elf.PT_LOAD):    "EM_RISCV",
		"image.go":                               "no Linux program",
	} {
		if _, err := newIndex("v1", []string{path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// newIndex has one image for each binary. Equal binaries give an equal digest.
func newIndex(version string, binaries []string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, path := range binaries {
		binary, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		platform, err := platformOf(binary)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		image, err := newImage(version, platform, binary)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func platformOf(binary []byte) (v1.Platform, error) {
	program, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return v1.Platform{}, fmt.Errorf("it is no Linux program: %w", err)
	}
	architecture, known := map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[program.Machine]
	if !known {
		return v1.Platform{}, fmt.Errorf("it is built for %s, and not for amd64 or arm64", program.Machine)
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return v1.Platform{}, fmt.Errorf("it needs shared libraries, which the %s image lacks: build it with CGO_ENABLED=0", architecture)
	}
	return v1.Platform{OS: "linux", Architecture: architecture}, nil
}

func newImage(version string, platform v1.Platform, binary []byte) (v1.Image, error) {
	files, err := rootFileSystem(binary)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/tandem"}, WorkingDir: "/", User: "65532:65532", ExposedPorts: map[string]struct{}{"8085/tcp": {}},
			Labels: map[string]string{"org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}

func rootFileSystem(binary []byte) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, file := range []struct {
		tar.Header
		content []byte
	}{
		{Header: tar.Header{Name: "etc/", Mode: 0o755}},
		{Header: tar.Header{Name: "etc/ssl/", Mode: 0o755}},
		{Header: tar.Header{Name: "etc/ssl/certs/", Mode: 0o755}},
		{tar.Header{Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644}, rootCertificates()},
		{tar.Header{Name: "tandem", Mode: 0o755}, binary},
		// Cluster Autoscaler's manifests run ./cluster-autoscaler.
		{Header: tar.Header{Name: "cluster-autoscaler", Mode: 0o777, Typeflag: tar.TypeSymlink, Linkname: "tandem"}},
	} {
		file.Size, file.ModTime = int64(len(file.content)), time.Unix(0, 0)
		if err := archive.WriteHeader(&file.Header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.content); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

// rootCertificates are Mozilla's, so that the image trusts nothing that only the building machine does.
func rootCertificates() (all []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot carry a limit on a root's trust.
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}

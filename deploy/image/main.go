// Image packs static Linux binaries of Tandem into one OCI image, with no container engine.
// It writes the image as an archive, or pushes it with the credentials of `docker login`.
package main

import (
	"archive/tar"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	version := flag.String("version", "devel", "the version that the image is labelled with")
	file := flag.String("file", "", "write an OCI archive here")
	push := flag.String("push", "", "push to this REGISTRY/REPOSITORY:TAG")
	flag.Parse()
	if (*file == "") == (*push == "") || flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: image [-version V] (-file PATH | -push REFERENCE) BINARY...")
		os.Exit(2)
	}
	index, err := newIndex(*version, flag.Args())
	switch {
	case err != nil:
	case *push != "":
		err = pushIndex(index, *push)
	default:
		err = writeArchive(index, *version, *file)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func pushIndex(index v1.ImageIndex, to string) error {
	// Strictly, so that a short name is not taken to mean a public registry.
	tag, err := name.NewTag(to, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%q is not REGISTRY/REPOSITORY:TAG: %w", to, err)
	}
	return remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain))
}

func writeArchive(index v1.ImageIndex, version, path string) error {
	dir, err := os.MkdirTemp("", "tandem-image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	if err := folder.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": version})); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close())
}

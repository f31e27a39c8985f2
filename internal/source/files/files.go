// Package files reads objects from files, and completes those that were written
// by hand as a cluster would have.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/internal/words"
)

// Request names the files to read.
type Request struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Progress may be nil. It is never called concurrently.
	Progress func(file string, done, total int64)
	// Base, if set, is a live cluster's State to lay the files over.
	Base *cluster.State
}

// Content is what the files hold.
type Content struct {
	// State has the objects, the base's among them, and warnings. It has no
	// time, node groups or metrics.
	State *cluster.State
	// Groups are sorted by name.
	Groups  []Group
	Metrics metrics.Objects
	// Snapshot is the last snapshot's header, or nil.
	Snapshot *Header
	// SnapshotAutoscalers are that snapshot's, whether or not later files replace them.
	SnapshotAutoscalers []*hpa.Autoscaler
	// Newest is the latest observation in the files, and zero if there is none.
	Newest time.Time
}

// Group is a NodeGroup object.
type Group struct {
	*declared.NodeGroup
	// Place names the file, the line and the object, to start a message with.
	Place string
}

// Read reads the files in order, so that a later object replaces an earlier one.
func Read(ctx context.Context, request Request) (*Content, error) {
	files, err := expand(request.Paths)
	if err != nil {
		return nil, err
	}
	r := reader{request: request, decoder: newDecoder(request.Base), found: newCollection(), progress: meter{report: request.Progress}}
	for _, f := range files {
		if r.progress.total += f.size; r.progress.total > maxBytes {
			return nil, pathError(f.path, errTooLarge)
		}
	}
	var empty []string
	for _, f := range files {
		if err := r.read(ctx, f); errors.Is(err, errEmpty) {
			empty = append(empty, f.name())
		} else if err != nil {
			return nil, err
		}
	}
	// Most often, the command that should have written the input has failed.
	if len(empty) > 0 && len(empty) == len(files) {
		return nil, fmt.Errorf("%s: the input is empty", strings.Join(empty, ", "))
	}
	return r.found.content(request.Base), nil
}

type reader struct {
	request  Request
	decoder  *decoder
	progress meter
	found    *collection
}

func (r *reader) read(ctx context.Context, f file) error {
	data, err := f.read(r.request.Stdin, maxBytes-r.progress.end)
	if err != nil {
		return pathError(f.path, err)
	}
	r.progress.start(f, len(data))
	if data, err = words.Decode(data); err != nil {
		return pathError(f.path, err)
	}
	sources, err := split(ctx, data, isMetricList, r.progress.advance)
	if err != nil {
		return fmt.Errorf("%s: %w", f.name(), err)
	}
	header, err := findHeader(r.decoder.codec.Decoder, sources)
	if err != nil {
		return fmt.Errorf("%s: %w", f.name(), err)
	}
	from := origin{file: f.name(), snapshot: header}
	items, err := mapParallel(ctx, sources, func(source kinds.Document) (item, error) {
		defer r.progress.advance(len(source.JSON))
		return r.decoder.decode(source, from)
	})
	if err != nil {
		return err
	}
	r.found.add(items, header)
	r.progress.finish()
	return nil
}

// Package source fills a cluster.State: from files, from a live cluster with its
// metrics APIs and a cloud provider, or from files laid over a live cluster.
package source

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/prices"
	"github.com/tandem/tandem/internal/source/files"
	"github.com/tandem/tandem/internal/source/metrics"
)

// dryRunPatience is how long a dry run waits for the metrics APIs.
const dryRunPatience = 30 * time.Second

// Request says what a dry run reads.
type Request struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Progress, if set, is called now and then while files load, never concurrently.
	Progress func(Progress)
	// Cluster is nil if no cluster is to be contacted. Paths are laid over it.
	Cluster *Clients
	Options
	// Now replaces the clock's time, or for files alone their newest observation.
	Now    time.Time
	WhatIf WhatIf
	// Change is laid over all the rest, as kubectl apply would, to give Input.Changed.
	Change []string
	// AllUsage asks a cluster what every pod uses.
	AllUsage bool
	Infer    Inference
}

// Options are what every source takes.
type Options struct {
	// Provider may be nil. It is only read.
	Provider cloudprovider.CloudProvider
	// GroupDefaults are passed to groups that have settings of their own.
	GroupDefaults cloudprovider.Options
	// Prices beat those of the provider and of NodeGroup objects.
	Prices prices.File
	// Namespace is the home of the priority ConfigMap. Empty means kube-system.
	Namespace string
	// HPA says whose metrics are read, and how often. The zero value means hpa.DefaultConfig.
	HPA hpa.Config
	// Clock defaults to the real one.
	Clock clock.PassiveClock
}

func (o Options) withDefaults() Options {
	o.Namespace = cmp.Or(o.Namespace, "kube-system")
	o.HPA = cmp.Or(o.HPA, hpa.DefaultConfig())
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	return o
}

// Progress says how far loading has come.
type Progress struct {
	// File is being read. Done and Total count the bytes of all files.
	File        string
	Done, Total int64
}

// Input is what a dry run plans with.
type Input struct {
	State *cluster.State
	// Changed is nil without a Change. It shares with State every object that the change leaves as it is.
	Changed *cluster.State
	// Memory is the encoded memory that a snapshot held, else nil.
	Memory []byte
	// Loads is the encoded load history that a snapshot held, else nil.
	Loads []byte
}

// Load reads everything that the request names, once.
func Load(ctx context.Context, request Request) (*Input, error) {
	request.Options = request.withDefaults()
	content, err := request.readObjects(ctx)
	if err != nil {
		return nil, err
	}
	input, state := &Input{State: content.State}, content.State
	if content.Snapshot != nil {
		content.Snapshot.Restore(state, content.SnapshotAutoscalers)
		input.Memory, input.Loads = content.Snapshot.Memory, content.Snapshot.Loads
	}
	inferred, err := request.readGroups(ctx, content)
	if err != nil {
		return nil, err
	}
	applyScaledObjects(state)
	request.readMetrics(ctx, content)
	state.Now = request.now(content)
	sortFindings(state)
	if err := request.WhatIf.apply(state); err != nil {
		return nil, err
	}
	if len(request.Change) > 0 {
		input.Changed, err = request.applyChange(ctx, state, inferred)
	}
	return input, err
}

func (r Request) readObjects(ctx context.Context) (*files.Content, error) {
	read := files.Request{Paths: r.Paths, Stdin: r.Stdin}
	if r.Progress != nil {
		read.Progress = func(file string, done, total int64) { r.Progress(Progress{file, done, total}) }
	}
	if r.Cluster == nil {
		return files.Read(ctx, read)
	}
	objects := newMirror(r.Cluster, r.Options)
	if err := objects.ListOnce(ctx); err != nil {
		return nil, err
	}
	read.Base = objects.State()
	if len(r.Paths) == 0 {
		return &files.Content{State: read.Base}, nil
	}
	return files.Read(ctx, read)
}

// readGroups returns the names of the groups that it inferred.
func (r Request) readGroups(ctx context.Context, content *files.Content) ([]string, error) {
	if r.Provider != nil {
		if err := r.Provider.Refresh(ctx); err != nil {
			return nil, refreshError(r.Provider, err)
		}
		if err := newCloud(r.Options).observe(ctx, content.State); err != nil {
			return nil, err
		}
	}
	return r.completeGroups(content)
}

// completeGroups adds the declared and the inferred groups, and prices all.
func (r Request) completeGroups(content *files.Content) (inferred []string, err error) {
	state := content.State
	if err := addDeclared(state, content.Groups); err != nil {
		return nil, err
	}
	if r.Infer == InferAlways || r.Infer == InferIfNoGroups && len(state.NodeGroups) == 0 {
		inferred = inferGroups(state)
	}
	applyPrices(state, r.Prices)
	return inferred, nil
}

func (r Request) readMetrics(ctx context.Context, content *files.Content) {
	if r.Cluster != nil && r.Cluster.Metrics != nil {
		poller := metrics.NewPoller(r.Cluster.Metrics, r.HPA, dryRunPatience)
		defer poller.Close()
		poller.FillOnce(ctx, content.State)
		if r.AllUsage {
			ctx, cancel := context.WithTimeout(ctx, dryRunPatience)
			defer cancel()
			pods, err := r.Cluster.Metrics.AllUsage(ctx)
			if addUsage(content.State, pods); err != nil {
				klog.FromContext(ctx).Info("Going on without what pods use", "err", err)
			}
		}
	}
	metrics.Overlay(content.State, content.Metrics)
	addUsage(content.State, content.Metrics.Pods)
}

func (r Request) now(content *files.Content) time.Time {
	switch {
	case !r.Now.IsZero():
		return r.Now.UTC()
	case r.Cluster != nil:
		return r.Clock.Now().UTC()
	case !content.Newest.IsZero():
		return content.Newest.UTC()
	}
	// Files that tell of no time still give the same bytes in every run.
	return time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
}

func sortFindings(state *cluster.State) {
	slices.SortFunc(state.Findings, func(a, b plan.Finding) int {
		return cmp.Or(strings.Compare(a.Object, b.Object), strings.Compare(a.Message, b.Message))
	})
	state.Findings = slices.Compact(state.Findings)
}

// ReadNodeGroups returns the NodeGroup objects of a file or folder, validated and sorted by name.
func ReadNodeGroups(ctx context.Context, path string) ([]*declared.NodeGroup, error) {
	content, err := files.Read(ctx, files.Request{Paths: []string{path}, Stdin: strings.NewReader("")})
	if err != nil {
		return nil, err
	}
	groups := make([]*declared.NodeGroup, len(content.Groups))
	for i, group := range content.Groups {
		groups[i] = group.NodeGroup
	}
	return groups, nil
}

// WriteSnapshot writes an input from Load as one file that Load reads back.
func WriteSnapshot(out io.Writer, input *Input) error {
	return files.WriteSnapshot(out, input.State, input.Memory, input.Loads)
}

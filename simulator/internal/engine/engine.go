// Package engine builds the kube-scheduler framework over plain data, with no
// API server behind it, and hands out its Filter plugins one by one.
package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// NewFramework panics unless the scheduler's metrics exist.
var initMetrics = sync.OnceFunc(metrics.InitMetrics)

// Plugin is one Filter plugin of the profile.
type Plugin struct {
	fwk.FilterPlugin
	// Pre is nil if the profile runs no PreFilter for the plugin.
	Pre fwk.PreFilterPlugin
	// Reserve is nil if the plugin reserves nothing.
	Reserve fwk.ReservePlugin
}

// Engine is a framework for each profile, and the data that their plugins read.
type Engine struct {
	// Context carries a silent logger to the plugins.
	Context context.Context
	// Profiles has each profile's plugins, in their order.
	Profiles [][]Plugin
	// Informers are never started: their stores are filled by hand. Reset must know of each kind that is.
	Informers informers.SharedInformerFactory
	View      *View
	Devices   *Devices
	// Reserved is set once a plugin's Reserve has run, which leaves state in the plugin.
	Reserved bool

	stores []cache.Store
}

// New builds the profiles' plugins. Nothing of it runs in the background.
func New(profiles []config.KubeSchedulerProfile) (*Engine, error) {
	initMetrics()
	e := &Engine{Context: klog.NewContext(context.Background(), logr.Discard()), Informers: informers.NewSharedInformerFactory(nil, 0), View: &View{}, Devices: newDevices()}
	built := map[string]fwk.Plugin{}
	for i := range profiles {
		filters, err := e.build(&profiles[i], built)
		if err != nil {
			return nil, fmt.Errorf("building scheduler profile %q: %w", profiles[i].SchedulerName, err)
		}
		e.Profiles = append(e.Profiles, filters)
	}
	core, storage, apps := e.Informers.Core().V1(), e.Informers.Storage().V1(), e.Informers.Apps().V1()
	for _, kind := range []interface {
		Informer() cache.SharedIndexInformer
	}{
		core.Namespaces(), core.PersistentVolumeClaims(), core.PersistentVolumes(), core.Services(), core.ReplicationControllers(), apps.ReplicaSets(), apps.StatefulSets(),
		storage.CSINodes(), storage.CSIDrivers(), storage.CSIStorageCapacities(), storage.StorageClasses(), storage.VolumeAttachments(),
	} {
		e.stores = append(e.stores, kind.Informer().GetStore())
	}
	return e, nil
}

// build returns a profile's Filter plugins. built holds the newest instance of each plugin.
func (e *Engine) build(profile *config.KubeSchedulerProfile, built map[string]fwk.Plugin) (filters []Plugin, err error) {
	// This ends the framework's recorder of metrics, which has nothing to record.
	ctx, stop := context.WithCancel(e.Context)
	defer stop()

	registry := frameworkruntime.Registry{}
	for name, factory := range plugins.NewInTreeRegistry() {
		registry[name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (plugin fwk.Plugin, err error) {
			// VolumeBinding remembers the volumes that it has given out, so all profiles share one.
			if name != names.VolumeBinding || built[name] == nil {
				built[name], err = factory(ctx, args, handle)
			}
			return built[name], err
		}
	}
	framework, err := frameworkruntime.NewFramework(ctx, registry, profile,
		frameworkruntime.WithInformerFactory(e.Informers),
		frameworkruntime.WithSnapshotSharedLister(e.View),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(e.Informers.Storage().V1().CSINodes().Lister())),
		frameworkruntime.WithSharedDRAManager(e.Devices),
		frameworkruntime.WithParallelism(1),
		frameworkruntime.WithLogger(logr.Discard()),
	)
	if err != nil {
		return nil, err
	}

	enabled := framework.ListPlugins()
	preFilters := map[string]fwk.PreFilterPlugin{}
	for _, p := range enabled.PreFilter.Enabled {
		preFilters[p.Name], _ = built[p.Name].(fwk.PreFilterPlugin)
	}
	for _, p := range enabled.Filter.Enabled {
		plugin := Plugin{Pre: preFilters[p.Name]}
		plugin.FilterPlugin, _ = built[p.Name].(fwk.FilterPlugin)
		plugin.Reserve, _ = built[p.Name].(fwk.ReservePlugin)
		filters = append(filters, plugin)
	}
	return filters, nil
}

// Reset forgets the cluster, and reports whether the engine is then as good as new.
func (e *Engine) Reset() bool {
	if e.Reserved || len(e.Devices.classes) > 0 {
		return false
	}
	for _, store := range e.stores {
		if len(store.ListKeys()) > 0 && store.Replace(nil, "") != nil {
			return false
		}
	}
	resolver := e.Devices.resolver
	*e.View, *e.Devices = View{}, *newDevices()
	e.Devices.resolver = resolver
	return true
}
